package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func newTestCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Run the tests of an installed release",
		Long: `Run the hooks that the release's chart marks with helm.sh/hook: test, in order, until one fails.
The chart is not needed. If a test fails, its events and the end of its log are printed, and the
exit status is 2.`,
		Example: `  # Run every test, and show the logs even of those that pass
  topoform test web -n shop --logs

  # Run all tests but one
  topoform test web --filter '!name=web-load-test'`,
		Args: releaseNameArgs(0),
	}
	var options release.TestOptions
	files := addFileFlags(cmd, g)
	output := addOutputFlag(cmd, "text", "json")
	cmd.Flags().BoolVar(&options.Logs, "logs", false, "also show the logs of tests that pass")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", release.DefaultTimeout, "how long the tests may take")
	filters := cmd.Flags().StringSlice("filter", nil, "name=NAME runs only that test, and !name=NAME skips it; * matches any text")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options.Only, options.Skip, err = parseFilters(*filters)
		if err != nil {
			return usageError(cmd, err)
		}
		spec, runner, progress, err := files.installedWithRunner(args[0])
		if err != nil {
			return err
		}
		result, err := runner.Test(cmd.Context(), spec.Namespace, spec.Name, options)
		progress.finish(spec.Name, func() {
			switch {
			case output.format == "json" && result != nil:
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), result))
			case err != nil:
			case len(result.Changes) == 0:
				fmt.Fprintf(cmd.OutOrStdout(), "Release %s/%s has no tests to run in revision %d.\n", result.Namespace, result.Name, result.Revision)
			default:
				fmt.Fprintf(cmd.OutOrStdout(), "Release %s/%s has passed the tests of revision %d.\n", result.Namespace, result.Name, result.Revision)
			}
		})
		return err
	}
	return cmd
}

// parseFilters parses --filter, which has the syntax of `helm test`.
func parseFilters(filters []string) (only, skip manifest.Targets, err error) {
	for _, filter := range filters {
		attribute, name, _ := strings.Cut(filter, "=")
		switch {
		case attribute == "name" && name != "":
			only = append(only, manifest.Target("*/"+name))
		case attribute == "!name" && name != "":
			skip = append(skip, manifest.Target("*/"+name))
		default:
			return nil, nil, fmt.Errorf("the filter %q must be name=NAME or !name=NAME", filter)
		}
	}
	return only, skip, nil
}
