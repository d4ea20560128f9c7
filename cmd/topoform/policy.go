package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

// policyFlags are those of the commands that change a release without its chart.
type policyFlags struct {
	*changeFlags

	policy release.Policy
	wait   bool
}

func addPolicyFlags(cmd *cobra.Command, g *globals) *policyFlags {
	f := &policyFlags{changeFlags: addChangeFlags(cmd, g)}
	flags := cmd.Flags()
	flags.BoolVar(&f.policy.NoHooks, "no-hooks", false, "run no hooks")
	addWaitFlag(flags, &f.wait, "wait for the outcome")
	flags.DurationVar(&f.policy.Timeout, "timeout", release.DefaultTimeout, "how long it may take")
	flags.Var((*targetsFlag)(&f.policy.AllowDelete), "allow-delete", "delete this object although data goes with it; a name may hold *")
	return f
}

// of lays the flags over what the release file says of a release. Its allowDelete and recreate are consent to what an
// apply does, and do not reach further.
func (f *policyFlags) of(spec release.Spec) release.Policy {
	policy, changed := f.policy, f.cmd.Flags().Changed
	if !changed("no-hooks") {
		policy.NoHooks = spec.NoHooks
	}
	if !changed("timeout") {
		policy.Timeout = spec.Timeout
	}
	wait := spec.Wait
	if changed("wait") {
		wait = &f.wait
	}
	policy.NoWait, policy.StrictWait = wait != nil && !*wait, wait != nil && *wait
	return policy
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
