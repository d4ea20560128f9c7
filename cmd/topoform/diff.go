package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/release"
)

func newDiffCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff" + releaseUse,
		Short: "Show what apply would change",
		Long: `Show what apply would change, field by field, using a dry run on the apiserver. For a Secret, only
the keys that change are shown, and never their values. The exit status is 1 if anything would change.`,
		Example: `  # See what an upgrade would do
  topoform diff web ./chart -f values.yaml

  # Write a comment for a pull request; read-only permissions are enough
  topoform diff -c topoform.yaml -o markdown

  # Without a cluster, see what changes when one node grows to three zones
  topoform diff web ./chart --against SingleReplica --topology MultiZone

  # See what changed between two revisions
  topoform diff web --revisions 3,5`,
	}
	releases := addReleaseFlags(cmd, g).withApplyFlags()
	output := addOutputFlag(cmd, "text", "json", "markdown")
	against := cmd.Flags().String("against", "", "compare with a profile, a facts file or saved manifests (- for standard input) instead of a cluster")
	registerCompletion(cmd, "against", completeTopologies)
	revisions := cmd.Flags().IntSlice("revisions", nil, "compare two stored revisions of NAME, as in 3,5; a single revision is compared with the current one")
	cmd.MarkFlagsMutuallyExclusive("against", "revisions")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("revisions") {
			return diffRevisions(releases.fileFlags, args, *revisions, output.format)
		}
		specs, err := releases.specs(args)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("against") {
			var timeout time.Duration
			for _, spec := range specs {
				timeout = max(timeout, spec.Deadline())
			}
			return withTimeout(cmd.Context(), timeout, func(ctx context.Context) error {
				cmd.SetContext(ctx)
				return runAgainst(cmd, g, scope{releases.file, specs}, *against, output.format)
			})
		}
		return diffWithCluster(releases, args, specs, output.format)
	}
	return cmd
}

// diffWithCluster prints what applying specs would change. For a whole release file, it also names the releases that
// were removed from the file but are still installed.
func diffWithCluster(flags *releaseFlags, args []string, specs []release.Spec, format string) error {
	cmd := flags.cmd
	runner, _, err := newRunner(cmd, flags.globals, len(specs) > 1)
	if err != nil {
		return err
	}

	var (
		previews []*release.Preview
		removed  []release.Summary
	)
	group, ctx := parallel.WithContext(cmd.Context())
	group.Go(func() (err error) {
		previews, err = diffAll(ctx, runner, specs)
		return err
	})
	if flags.file != nil && flags.selection(args).IsAll() {
		group.Go(func() (err error) {
			removed, err = runner.Left(ctx, flags.file)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	notices := cmd.OutOrStdout()
	if format == "json" {
		notices = cmd.ErrOrStderr()
	}
	for _, summary := range removed {
		fmt.Fprintf(notices, "Release %s/%s %s.\n\n", summary.Namespace, summary.Name, removedFromFileNotice)
	}
	return printPreviews(cmd.OutOrStdout(), previews, format)
}

const removedFromFileNotice = "has left the file, and stays on the cluster until topoform delete removes it"

// diffAll plans each release as if its dependencies had already been applied, so that it sees their CRDs and objects.
func diffAll(ctx context.Context, runner *release.Runner, specs []release.Spec) ([]*release.Preview, error) {
	previews := make([]*release.Preview, len(specs))
	err := release.InOrder(ctx, specs, func(ctx context.Context, spec release.Spec) error {
		var options release.ApplyOptions
		for _, needed := range release.WithNeeds(spec.Needed(specs), specs) {
			options.Ahead = append(options.Ahead, previews[slices.IndexFunc(specs, needed.Is)].Writes...)
		}
		return withTimeout(ctx, spec.Deadline(), func(ctx context.Context) error {
			prepared, err := release.Prepare(ctx, spec)
			if err != nil {
				return err
			}
			previews[slices.IndexFunc(specs, spec.Is)], err = runner.Diff(ctx, prepared, options)
			return err
		})
	})
	return previews, err
}

func diffRevisions(files *fileFlags, args []string, revisions []int, format string) error {
	cmd := files.cmd
	if len(args) != 1 || len(revisions) == 0 || len(revisions) > 2 || slices.Min(revisions) < 1 {
		return usageError(cmd, errors.New("give the name of a release, and --revisions FROM or --revisions FROM,TO"))
	}
	spec, err := files.locateRelease(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	revisions = append(revisions, 0) // TO defaults to 0, which is the current revision.
	return showPreview(cmd, files.globals, format, func(runner *release.Runner) (*release.Preview, error) {
		return runner.DiffRevisions(cmd.Context(), spec.Namespace, spec.Name, revisions[0], revisions[1])
	})
}

// showPreview connects to the cluster and prints the preview that get makes. It returns errFindings if that has changes.
func showPreview(cmd *cobra.Command, g *globals, format string, get func(*release.Runner) (*release.Preview, error)) error {
	runner, _, err := newRunner(cmd, g, false)
	if err != nil {
		return err
	}
	preview, err := get(runner)
	if err != nil {
		return err
	}
	return printPreviews(cmd.OutOrStdout(), []*release.Preview{preview}, format)
}
