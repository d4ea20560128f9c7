package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/golden"
)

func newGoldenCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "golden -c FILE [NAME...]",
		Short: "Compare renders for many topologies with golden files",
		Long: `Render each release for the saved facts of each environment, and for each topology and Kubernetes
version under 'golden' in the release file. Then compare the result with the golden files.
Generated values and the clock are fixed, and Secret values are masked, so the files can be
committed. A file that differs, is missing or is stale gives exit status 1.`,
		Example: `  # Write the files, then review and commit them
  topoform golden -c topoform.yaml --update

  # In CI, with a report for the pull request
  topoform golden -c topoform.yaml -o markdown`,
	}
	var (
		files  = addFileFlags(cmd, g).withSelectors()
		update bool
		output = addOutputFlag(cmd, "text", "markdown", "json")
	)
	cmd.Flags().BoolVar(&update, "update", false, "rewrite the golden files, and remove stale ones")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := files.load(cmd.Context())
		if err != nil {
			return err
		}
		report, err := golden.RunFile(cmd.Context(), file, golden.Options{
			Update:       update,
			Environments: files.environments,
			Releases:     args,
			Selectors:    files.selectors,
			IncludeNeeds: files.includeNeeds,
			Namespace:    g.overrides.Context.Namespace,
		})
		if err != nil {
			return err
		}
		if output.format == "json" {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.Print(cmd.OutOrStdout(), diffStyle(cmd.OutOrStdout(), output.format))
		}
		if err == nil && report.Failed() {
			fmt.Fprintln(cmd.ErrOrStderr(), "If these changes are intended, run the command again with --update.")
			return errFindings
		}
		return err
	}
	return cmd
}
