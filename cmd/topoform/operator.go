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

func newOperatorCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "operator",
		Short: "Install the operator, show its status, or ask it to reconcile now",
		Long: `The operator is 'topoform run' in a pod. It is known by its namespace and its NAME, which is topoform
unless you give another.`,
		Example: `  topoform operator install -c topoform.yaml -n topoform --image registry.example.com/topoform:1
  topoform operator status -n topoform`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newOperatorInstallCommand(g), newOperatorStatusCommand(g), newReconcileCommand(g))
	return cmd
}

func operatorName(args []string) string {
	if len(args) == 0 {
		return operator.DefaultName
	}
	return args[0]
}

func newOperatorStatusCommand(g *globals) *cobra.Command {
	return withOperatorStatusOutput(g, operator.ReadStatus, &cobra.Command{
		Use:     "status [NAME]",
		Short:   "Show which bundle the operator runs, and what fails",
		Long:    "Show what the operator last reported. The exit status is 1 if it is not running, or if anything fails.",
		Example: `  topoform operator status -n topoform`,
	})
}

func newReconcileCommand(g *globals) *cobra.Command {
	var timeout time.Duration
	reconcile := func(ctx context.Context, client *cluster.Client, namespace, name string) (status *operator.Status, err error) {
		err = withTimeout(ctx, timeout, func(ctx context.Context) error {
			status, err = operator.Reconcile(ctx, client, namespace, name)
			return err
		})
		return status, err
	}
	cmd := withOperatorStatusOutput(g, reconcile, &cobra.Command{
		Use:   "reconcile [NAME]",
		Short: "Have the operator read its source and apply every release now",
		Long: `Have the operator read its files or poll its registry now, and apply every release, even one that is
waiting to retry after a failure. Wait for that, and show the status.
The exit status is 1 if anything fails.`,
		Example: `  topoform push -c topoform.yaml oci://registry.example.com/platform/fleet:stable
  topoform operator reconcile -n topoform`,
	})
	cmd.Flags().DurationVar(&timeout, "timeout", release.DefaultTimeout, "how long to wait")
	return cmd
}

// withOperatorStatusOutput makes cmd print the status that read returns, and exit with 1 if anything fails.
func withOperatorStatusOutput(g *globals, read func(context.Context, *cluster.Client, string, string) (*operator.Status, error), cmd *cobra.Command) *cobra.Command {
	output := addOutputFlag(cmd, "text", "json")
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := g.connect()
		if err != nil {
			return err
		}
		status, err := read(cmd.Context(), client, g.namespace(), operatorName(args))
		if err != nil {
			return err
		}
		if output.format == "json" {
			err = printJSON(cmd.OutOrStdout(), status)
		} else {
			printOperatorStatus(cmd, g.namespace()+"/"+operatorName(args), status)
		}
		if err == nil && isFailing(status) {
			return errFindings
		}
		return err
	}
	return cmd
}

func printOperatorStatus(cmd *cobra.Command, name string, status *operator.Status) {
	state := "is running"
	if status.Stopped && len(status.Conditions) == 0 {
		state = "has never run"
	} else if isFailing(status) {
		state = "needs attention"
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Operator %s %s.\n", name, state)
	for _, line := range operatorLines(status, "  ") {
		fmt.Fprintln(cmd.OutOrStdout(), line)
	}
}
