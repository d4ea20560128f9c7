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
		Short: "Run a release's test hooks; needs no chart",
		Long: `Run the hooks that the release's chart marks with helm.sh/hook: test, in order, until one fails.
The exit status is 2 if one does, and its error has its events and the end of its log.`,
		Example: `  # Every test, with the logs of those that pass too
  topoform test web -n shop --logs

  # All but one
  topoform test web --filter '!name=web-load-test'`,
		Args: releaseName(0),
	}
	var options release.TestOptions
	files, output := addFileFlags(cmd, g), addOutputFlag(cmd, "text", "json")
	cmd.Flags().BoolVar(&options.Logs, "logs", false, "show the logs of tests that pass too")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", release.DefaultTimeout, "how long it may take")
	filters := cmd.Flags().StringSlice("filter", nil, "run only name=NAME, or leave out !name=NAME; a name may hold *")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Only, options.Skip, err = parseFilters(*filters); err != nil {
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

// parseFilters reads the filters of helm test.
func parseFilters(filters []string) (only, skip manifest.Targets, err error) {
	for _, filter := range filters {
		switch attribute, name, _ := strings.Cut(filter, "="); {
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
