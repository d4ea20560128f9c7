package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

// policyFlags are those of the commands that change a release without its chart.
type policyFlags struct {
	policy release.Policy
	wait   bool
	output *outputFlag
}

func addPolicyFlags(cmd *cobra.Command) *policyFlags {
	f := &policyFlags{output: addOutputFlag(cmd, "text", "json")}
	flags := cmd.Flags()
	flags.BoolVar(&f.policy.NoHooks, "no-hooks", false, "run no hooks")
	addWaitFlag(flags, &f.wait, "wait for the outcome")
	flags.DurationVar(&f.policy.Timeout, "timeout", release.DefaultTimeout, "how long it may take")
	flags.Var((*targetsFlag)(&f.policy.AllowDelete), "allow-delete", "delete this object although data goes with it; a name may hold *")
	return f
}

// run changes the named release, and prints the result.
func (f *policyFlags) run(cmd *cobra.Command, g *globals, name string, change func(*release.Runner, release.Policy) (*release.Result, error)) error {
	runner, progress, err := newRunner(cmd, g, false)
	if err != nil {
		return err
	}
	f.policy.NoWait, f.policy.StrictWait = !f.wait, f.wait && cmd.Flags().Changed("wait")
	result, err := change(runner, f.policy)
	progress.finish(name, func() {
		if f.output.format == "text" {
			printResult(cmd.OutOrStdout(), result, err)
		} else if result != nil {
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), result))
		}
	})
	return err
}

// releaseName checks that the arguments are a release's name, and up to so many more.
func releaseName(more int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < 1 || len(args) > 1+more {
			return usageError(cmd, fmt.Errorf("usage: %s", cmd.UseLine()))
		}
		return nil
	}
}
