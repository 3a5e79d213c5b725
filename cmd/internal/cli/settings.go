package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// resolveFromFile reads a flag's value from the file that the variable NAME_FILE names, where NAME is the flag's
// variable.
func resolveFromFile(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	for _, variable := range flag.Envs {
		path := os.Getenv(variable + "_FILE")
		if path == "" {
			continue
		}
		if os.Getenv(variable) != "" {
			return nil, fmt.Errorf("%s and %[1]s_FILE are both set", variable)
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s_FILE: %w", variable, err)
		}
		value := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
		if value == "" {
			return nil, fmt.Errorf("%s_FILE: %s is empty", variable, path)
		}
		return value, nil
	}
	return nil, nil
}

// A referenceFlag prints the settings as Markdown, for docs/settings.md.
type referenceFlag bool

// BeforeReset prints the reference and exits. Kong calls this hook before it checks for required flags.
func (referenceFlag) BeforeReset(ctx *kong.Context) error {
	command := cmp.Or(ctx.Selected(), ctx.Model.Node)
	fmt.Printf("\n## %s\n\n%s\n\n| Flag | Variable | Default | Meaning |\n| --- | --- | --- | --- |\n",
		command.FullPath(), command.Help)
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		if len(flag.Envs) == 0 || flag.Envs[0] == "-" {
			continue
		}
		name := "--" + flag.Name
		defaultValue := ""
		if flag.PlaceHolder != "" {
			name += " " + flag.PlaceHolder
		}
		if flag.Default != "" {
			defaultValue = "`" + flag.Default + "`"
		}
		fmt.Printf("| `%s` | `%s` | %s | %s |\n", name, flag.Envs[0], defaultValue,
			strings.Replace(flag.Help, " ("+flag.Default+")", "", 1))
	}
	ctx.Exit(0)
	return nil
}
