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
		Short: "Go back to an earlier revision; needs no chart",
		Long: `Apply an earlier revision's objects as a new revision, with the same checks and guards as apply.
Generated values stay as they are, no etcd member is removed, and no CRD loses a field.`,
		Example: `  # To the last revision that worked
  topoform rollback web

  # To one that topoform history lists
  topoform rollback web 3

  # What that would change, in an environment
  topoform rollback web 3 -c topoform.yaml -e prod --dry-run`,
		Args: releaseName(1),
	}
	files, flags := addFileFlags(cmd, g), addPolicyFlags(cmd, g)
	cmd.Flags().Var((*targetsFlag)(&flags.policy.Recreate), "recreate", "replace this object if an immutable field changes; a name may hold *")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would change, as diff does")
	addServerSideFlags(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var number int
		if len(args) > 1 {
			if number, err = strconv.Atoi(args[1]); err != nil || number < 0 {
				return usageError(cmd, fmt.Errorf("%q is not the number of a revision", args[1]))
			}
		}
		spec, err := files.installed(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *dryRun {
			return showPreview(cmd, g, flags.output.format, func(runner *release.Runner) (*release.Preview, error) {
				return runner.PreviewRollback(cmd.Context(), spec.Namespace, spec.Name, number, flags.of(spec))
			})
		}
		return flags.runOne(spec, func(ctx context.Context, runner *release.Runner, spec release.Spec) (*release.Result, error) {
			return runner.Rollback(ctx, spec.Namespace, spec.Name, number, flags.of(spec))
		})
	}
	return cmd
}
