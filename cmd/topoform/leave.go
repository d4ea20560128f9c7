package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newLeaveCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "leave NAME",
		Short: "Hand a release over to Helm, without recreating any object",
		Long: `Mark a release's objects as Helm's, and remove topoform's record and history of it.
Only metadata changes, so no pod restarts. 'topoform apply --adopt' takes it back.`,
		Example: `  topoform leave web -n shop
  helm upgrade --install web ./chart -n shop -f values.yaml --no-hooks`,
		Args: releaseNameArgs(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			runner, _, err := newRunner(cmd, g, false)
			if err != nil {
				return err
			}
			name, namespace := args[0], g.namespace()
			if err := runner.Leave(cmd.Context(), namespace, name); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The objects of release %s/%s are now Helm's.\n", namespace, name)
			fmt.Fprintf(cmd.ErrOrStderr(), `Next, with the same chart and values: helm upgrade --install %s CHART -n %s --no-hooks
Helm will generate a new value for each password that the chart does not look up, so pass those as values.
`, name, namespace)
			return nil
		},
	}
}
