package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newApplyCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply" + releaseUse,
		Short: "Apply a release, wait until it is healthy, and prune",
		Long: `Render a release for the cluster and apply it with server-side apply. An upgrade is checked by
dry run before its first write. With nothing to change, nothing is written.`,
		Example: `  # Install or upgrade a built-in chart
  topoform apply web builtin:service --set image=nginx:1.27 -n shop --create-namespace

  # Take over the Helm release of the same name, and go back to it if that fails
  topoform apply web ./chart -f values.yaml --adopt --atomic

  # Every release of a file, in the order of their needs
  topoform apply -c topoform.yaml

  # Some releases of one environment, and what they need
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
		return changes.runAll(specs, release.InOrder, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			prepared, err := prepareInTime(ctx, spec)
			if err != nil {
				return nil, err
			}
			return runner.Apply(ctx, prepared, options)
		})
	}
	return cmd
}
