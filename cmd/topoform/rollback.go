package main

import (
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
  topoform rollback web 3`,
		Args: releaseName(1),
	}
	flags := addPolicyFlags(cmd)
	cmd.Flags().Var((*targetsFlag)(&flags.policy.Recreate), "recreate", "replace this object if an immutable field changes; a name may hold *")
	addServerSideFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var number int
		if len(args) > 1 {
			if number, err = strconv.Atoi(args[1]); err != nil || number < 0 {
				return usageError(cmd, fmt.Errorf("%q is not the number of a revision", args[1]))
			}
		}
		return flags.run(cmd, g, args[0], func(runner *release.Runner, policy release.Policy) (*release.Result, error) {
			return runner.Rollback(cmd.Context(), g.namespace(), args[0], number, policy)
		})
	}
	return cmd
}
