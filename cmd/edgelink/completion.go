package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish. Add this to the shell's start-up file: eval \"$(edgelink completion bash)\", or for fish: edgelink completion fish | source"`
}

// Run prints a shell hook. To complete a command, the hook runs this program with the partial line in COMP_LINE.
func (c *completionCommand) Run() error {
	hooks := map[string]string{
		"bash": `complete -C edgelink edgelink`,
		"zsh":  `autoload -U +X bashcompinit && bashcompinit; complete -C edgelink edgelink`,
		"fish": `complete -f -c edgelink -a '(env COMP_LINE=(commandline -cp) edgelink)'`,
	}
	_, err := fmt.Println(hooks[c.Shell])
	return err
}
