package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newApplyCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "apply" + releaseUse,
		SuggestFor: []string{"install", "upgrade", "sync"},
		Short:      "Install or upgrade a release, and wait until it is healthy",
		Long: `Render a release for the cluster, apply it with server-side apply, and wait until it is healthy.
Objects that the chart no longer has are then deleted, unless they hold data. An upgrade is checked
with a dry run before anything is written. If nothing has changed, nothing is written.`,
		Example: `  # Install or upgrade a built-in chart
  topoform apply web builtin:service --set image=nginx:1.27 -n shop --create-namespace

  # Take over the Helm release of the same name, and roll back if the upgrade fails
  topoform apply web ./chart -f values.yaml --adopt --atomic

  # Apply every release of a release file, dependencies first
  topoform apply -c topoform.yaml

  # Apply some releases of one environment, with their dependencies
  topoform apply -c topoform.yaml -e prod -l tier=app --include-needs`,
	}
	releases := addReleaseFlags(cmd, g).withApplyFlags()
	changes := addChangeFlags(cmd, g)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		specs, err := releases.specs(args)
		if err != nil {
			return err
		}
		var options release.ApplyOptions
		if releases.file != nil {
			options.Listing = releases.file.Listing()
		}
		changer, err := changes.connect()
		if err != nil {
			return err
		}
		return changer.runAll(specs, release.InOrder, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			prepared, err := prepareWithTimeout(ctx, spec)
			if err != nil {
				return nil, err
			}
			return runner.Apply(ctx, prepared, options)
		})
	}
	return cmd
}
