package main

import (
	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
)

// policyFlags are the flags of rollback and delete, which change a release without reading its chart.
type policyFlags struct {
	*changeFlags

	policy release.Policy
	wait   bool
}

func addPolicyFlags(cmd *cobra.Command, g *globals) *policyFlags {
	f := &policyFlags{changeFlags: addChangeFlags(cmd, g)}
	flags := cmd.Flags()
	flags.BoolVar(&f.policy.NoHooks, "no-hooks", false, "do not run the chart's hooks")
	addWaitFlag(flags, &f.wait, "wait until the objects are healthy, or gone if they are deleted")
	flags.DurationVar(&f.policy.Timeout, "timeout", release.DefaultTimeout, "how long each release may take")
	flags.Var((*targetsFlag)(&f.policy.AllowDelete), "allow-delete", "allow these CRDs, namespaces or volumes to be deleted; * matches any text; repeatable")
	return f
}

// policyFor merges the flags with the release's settings in the release file. The file's allowDelete and recreate are
// left out on purpose: they permit what an apply does, and not a rollback or a delete.
func (f *policyFlags) policyFor(spec release.Spec) release.Policy {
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
	if wait != nil {
		policy.NoWait = !*wait
		policy.StrictWait = *wait
	}
	return policy
}
