package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newSuspendCommand(g *globals) *cobra.Command {
	return switchCommand(g, (*release.Runner).Suspend, "suspended", &cobra.Command{
		Use:   "suspend NAME",
		Short: "Stop the operator from applying a release, so that you can edit it",
		Example: `  topoform suspend web -n shop
  kubectl scale deployment/web -n shop --replicas 10`,
	})
}

func newResumeCommand(g *globals) *cobra.Command {
	return switchCommand(g, (*release.Runner).Resume, "resumed", &cobra.Command{
		Use:     "resume NAME",
		Short:   "Hand a suspended release back to the operator, which undoes your edits",
		Example: `  topoform resume web -n shop`,
	})
}

func switchCommand(g *globals, flip func(*release.Runner, context.Context, string, string) error, done string, cmd *cobra.Command) *cobra.Command {
	cmd.Args = releaseName(0)
	files := addFileFlags(cmd, g)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, runner, _, err := files.installedWithRunner(args[0])
		if err != nil {
			return err
		}
		if err := flip(runner, cmd.Context(), spec.Namespace, spec.Name); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Release %s/%s is %s.\n", spec.Namespace, spec.Name, done)
		return nil
	}
	return cmd
}
