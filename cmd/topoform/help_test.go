package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range withDescendants(newRootCommand()) {
		if cmd.HasParent() && cmd.Parent().Name() == "completion" { // cobra's own, with instructions for each shell.
			continue
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for _, line := range commandLines(cmd.Example) {
			for _, args := range invocations(line) {
				if err := parse(args); err != nil {
					t.Errorf("%s: %s: %v", cmd.CommandPath(), line, err)
				}
			}
		}
	}
}

func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, withDescendants(child)...)
	}
	return all
}

// commandLines joins continued lines, and drops comments.
func commandLines(script string) []string {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		line, _, _ = strings.Cut(" "+line, " #")
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// invocations returns the arguments of each topoform in a shell's line, well enough to check their flags.
func invocations(line string) [][]string {
	var all [][]string
	for command := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune("|&;<>()", r) }) {
		words := strings.Fields(strings.NewReplacer(`'`, "", `"`, "").Replace(command))
		for len(words) > 0 && (strings.Contains(words[0], "=") || words[0] == "helm") {
			words = words[1:]
		}
		if len(words) > 0 && (words[0] == "topoform" || strings.HasSuffix(words[0], "bin/topoform")) {
			all = append(all, words[1:])
		}
	}
	return all
}

// parse checks a command line as far as that takes no file and no cluster.
func parse(args []string) error {
	root := newRootCommand()
	root.InitDefaultHelpCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil || cmd.Flags().Changed("help") {
		return err
	}
	if strings.HasSuffix(cmd.Use, releaseUse) && !cmd.Flags().Changed("config") && !cmd.Flags().Changed("revisions") && cmd.Flags().NArg() != 2 {
		return fmt.Errorf("%v is not NAME CHART", cmd.Flags().Args())
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
