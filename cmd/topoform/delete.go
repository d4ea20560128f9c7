package main

import (
	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newDeleteCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"uninstall"},
		Short:   "Delete a release, but not its data",
		Long: `Delete a release's objects. CRDs, Namespaces, volumes and their claims are kept, unless
--allow-delete names them, and so is whatever has helm.sh/resource-policy: keep.`,
		Example: `  topoform delete web -n shop

  # With its volume claims
  topoform delete db --allow-delete 'PersistentVolumeClaim/*'`,
		Args: releaseName(0),
	}
	flags := addPolicyFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.run(cmd, g, args[0], func(runner *release.Runner, policy release.Policy) (*release.Result, error) {
			return runner.Delete(cmd.Context(), g.namespace(), args[0], policy)
		})
	}
	return cmd
}
