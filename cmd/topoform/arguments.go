package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/base/text"
)

// releaseNameArgs checks that a command has the name of a release, followed by at most maxOptional more arguments.
func releaseNameArgs(maxOptional int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return errors.New("give the name of a release")
		case len(args) > 1+maxOptional:
			return fmt.Errorf("unexpected argument %q", args[1+maxOptional])
		}
		return nil
	}
}

// explainArgumentErrors makes cmd and every command below it answer wrong arguments with its usage line, or a misspelt
// subcommand with a suggestion. cobra's own errors only count the arguments.
func explainArgumentErrors(cmd *cobra.Command) {
	var subcommands []string
	for _, child := range cmd.Commands() {
		subcommands = append(subcommands, child.Name())
		explainArgumentErrors(child)
	}
	validate := cmd.Args
	if validate == nil {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := validate(cmd, args)
		switch {
		case err == nil:
			return nil
		case len(subcommands) > 0 && len(args) > 0:
			return usageError(cmd, fmt.Errorf("%w; %s", err, text.Suggest(args[0], subcommands)))
		default:
			return usageError(cmd, fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine()))
		}
	}
}
