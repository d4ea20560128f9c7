package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

func newRollbackCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAME [REVISION]",
		Short: "Roll a release back to an earlier revision",
		Long: `Apply the objects of an earlier revision as a new revision, with the same checks as apply. The chart
is not needed. Generated passwords and certificates keep their current values, no etcd member is
removed, and no CRD loses a field.`,
		Example: `  # Go back to the last revision that worked
  topoform rollback web

  # Go back to a revision that topoform history lists
  topoform rollback web 3

  # See what that would change in an environment
  topoform rollback web 3 -c topoform.yaml -e prod --dry-run`,
		Args: releaseNameArgs(1),
	}
	files := addFileFlags(cmd, g)
	flags := addPolicyFlags(cmd, g)
	cmd.Flags().Var((*targetsFlag)(&flags.policy.Recreate), "recreate", "delete and recreate these objects if an immutable field changes; * matches any text; repeatable")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would change, as diff does")
	addServerSideFlags(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var number int // 0 is the last revision that worked.
		if len(args) > 1 {
			number, err = strconv.Atoi(args[1])
			if err != nil || number < 0 {
				return usageError(cmd, fmt.Errorf("%q is not the number of a revision", args[1]))
			}
		}
		spec, err := files.locateRelease(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *dryRun {
			return showPreview(cmd, g, flags.output.format, func(runner *release.Runner) (*release.Preview, error) {
				return runner.PreviewRollback(cmd.Context(), spec.Namespace, spec.Name, number, flags.policyFor(spec))
			})
		}
		return flags.runOne(spec, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			return runner.Rollback(ctx, spec.Namespace, spec.Name, number, flags.policyFor(spec))
		})
	}
	return cmd
}
