package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newDiffCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff" + releaseUse,
		Short: "Show what apply would change",
		Long: `Show the plan that apply would execute, field by field, as the apiserver's own dry run gives it.
Of a Secret only the keys that change are shown. The exit status is 1 if anything would change.`,
		Example: `  # What an upgrade would do
  topoform diff web ./chart -f values.yaml

  # As a comment for a pull request; read-only rights are enough
  topoform diff -c topoform.yaml -o markdown

  # With no cluster: what changes when one node becomes three zones
  topoform diff web ./chart --against SingleReplica --topology MultiZone`,
	}
	releases := addReleaseFlags(cmd, g).withApplyFlags()
	output := addOutputFlag(cmd, "text", "json", "markdown")
	against := cmd.Flags().String("against", "", "compare offline with a profile, a file of facts, or saved manifests (- for standard input)")
	complete(cmd, "against", completeTopologies)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		specs, err := releases.specs(args)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("against") {
			var timeout time.Duration
			for _, spec := range specs {
				timeout = max(timeout, spec.Deadline())
			}
			return inTime(cmd.Context(), timeout, func(ctx context.Context) error {
				cmd.SetContext(ctx)
				return runAgainst(cmd, g, specs, *against, output.format)
			})
		}
		runner, _, err := newRunner(cmd, g, len(specs) > 1)
		if err != nil {
			return err
		}
		previews := make([]*release.Preview, len(specs))
		err = release.InOrder(cmd.Context(), specs, func(ctx context.Context, spec release.Spec) error {
			return inTime(ctx, spec.Deadline(), func(ctx context.Context) error {
				prepared, err := release.Prepare(ctx, spec)
				if err == nil {
					previews[slices.IndexFunc(specs, spec.Is)], err = runner.Diff(ctx, prepared, release.ApplyOptions{})
				}
				return err
			})
		})
		if err != nil {
			return err
		}
		return printPreviews(cmd.OutOrStdout(), previews, output.format)
	}
	return cmd
}
