package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/golden"
)

func newGoldenCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "golden -c FILE [NAME...]",
		Short: "Compare renders for many topologies with golden files; needs no cluster",
		Long: `Render each release for each topology and Kubernetes version under 'golden' in the release file,
and compare the result with the golden files. Generated values and the clock are pinned, and Secret
values are masked, so the files can be committed. A file that differs, is missing or is stale gives
exit status 1.`,
		Example: `  # Write the files, then review and commit them
  topoform golden -c topoform.yaml --update

  # In CI, with a report for the pull request
  topoform golden -c topoform.yaml -o markdown`,
	}
	var (
		config  string
		options golden.Options
		output  = addOutputFlag(cmd, "text", "markdown", "json")
	)
	addConfigFlag(cmd.Flags(), &config)
	cmd.Flags().BoolVar(&options.Update, "update", false, "rewrite the golden files, and remove stale ones")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if config == "" {
			return usageError(cmd, errors.New("give a release file with -c"))
		}
		options.Releases, options.Namespace = args, g.overrides.Context.Namespace
		report, err := golden.Run(cmd.Context(), config, options)
		if err != nil {
			return err
		}
		if output.format == "json" {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.Print(cmd.OutOrStdout(), diffStyle(cmd.OutOrStdout(), output.format))
		}
		if err == nil && report.Failed() {
			fmt.Fprintln(cmd.ErrOrStderr(), "If this is meant, run it again with --update.")
			return errFindings
		}
		return err
	}
	return cmd
}
