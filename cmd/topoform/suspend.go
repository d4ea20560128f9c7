package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/operator"
	"github.com/topoform/topoform/release"
)

// confirmationTimeout allows for a repair that waits for a slow admission webhook.
const confirmationTimeout = 30 * time.Second

func newSuspendCommand(g *globals) *cobra.Command {
	return withSuspension(g, true, &cobra.Command{
		Use:   "suspend NAME",
		Short: "Stop the operator from applying a release, so that you can edit it",
		Example: `  topoform suspend web -n shop
  kubectl scale deployment/web -n shop --replicas 10`,
	})
}

func newResumeCommand(g *globals) *cobra.Command {
	return withSuspension(g, false, &cobra.Command{
		Use:     "resume NAME",
		Short:   "Hand a suspended release back to the operator, which undoes your edits",
		Example: `  topoform resume web -n shop`,
	})
}

// withSuspension makes cmd suspend or resume the release that its argument names.
func withSuspension(g *globals, suspend bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args = releaseNameArgs(0)
	files := addFileFlags(cmd, g)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, runner, _, err := files.installedWithRunner(args[0])
		if err != nil {
			return err
		}
		change, result := runner.Resume, "resumed"
		if suspend {
			change, result = runner.Suspend, "suspended"
		}
		if err := change(cmd.Context(), spec.Namespace, spec.Name); err != nil {
			return err
		}
		if suspend {
			awaitSuspension(cmd, runner.Cluster, spec)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Release %s/%s is %s.\n", spec.Namespace, spec.Name, result)
		return nil
	}
	return cmd
}

// awaitSuspension only warns if it fails, because the release is suspended either way.
func awaitSuspension(cmd *cobra.Command, client *cluster.Client, spec release.Spec) {
	ctx, cancel := context.WithTimeout(cmd.Context(), confirmationTimeout)
	defer cancel()
	if err := operator.AwaitSuspension(ctx, client, spec.Namespace, spec.Name); err != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: the operator has not confirmed the suspension, so a repair that it has "+
			"already started may still undo an edit; check your first edit after a moment:", err)
	}
}
