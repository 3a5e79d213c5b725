package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish. In the shell's start-up file: eval \"$(edgelink completion bash)\", or for fish: edgelink completion fish | source"`
}

// Run prints a hook that calls the program again, with the line so far in COMP_LINE.
func (c *completionCommand) Run() error {
	_, err := fmt.Println(map[string]string{
		"bash": `complete -C edgelink edgelink`,
		"zsh":  `autoload -U +X bashcompinit && bashcompinit; complete -C edgelink edgelink`,
		"fish": `complete -f -c edgelink -a '(env COMP_LINE=(commandline -cp) edgelink)'`,
	}[c.Shell])
	return err
}
