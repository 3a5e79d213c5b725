package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// fromFile lets a flag's variable, with _FILE after its name, name a file that has the value.
func fromFile(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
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
		if value := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); value != "" {
			return value, nil
		}
		return nil, fmt.Errorf("%s_FILE: %s is empty", variable, path)
	}
	return nil, nil
}

// A referenceFlag prints the settings as Markdown, for docs/settings.md.
type referenceFlag bool

// BeforeReset comes before any flag is found missing.
func (referenceFlag) BeforeReset(ctx *kong.Context) error {
	command := cmp.Or(ctx.Selected(), ctx.Model.Node)
	fmt.Printf(
		"\n## %s\n\n%s\n\n| Flag | Variable | Default | Meaning |\n| --- | --- | --- | --- |\n",
		command.FullPath(),
		command.Help,
	)
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		if len(flag.Envs) == 0 || flag.Envs[0] == "-" {
			continue
		}
		name := "--" + flag.Name
		usual := ""
		if flag.PlaceHolder != "" {
			name += " " + flag.PlaceHolder
		}
		if flag.Default != "" {
			usual = "`" + flag.Default + "`"
		}
		fmt.Printf(
			"| `%s` | `%s` | %s | %s |\n",
			name,
			flag.Envs[0],
			usual,
			strings.Replace(flag.Help, " ("+flag.Default+")", "", 1),
		)
	}
	ctx.Exit(0)
	return nil
}
