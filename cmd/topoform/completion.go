package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// complete gives a flag its shell completion. That fails only for a flag that does not exist.
func complete(cmd *cobra.Command, flag string, completions cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completions); err != nil {
		panic(err)
	}
}

func completeTopologies(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return append(topology.Profiles(), release.ClusterTopology), cobra.ShellCompDirectiveDefault
}

// completeArgs completes RELEASE.
func (f *releaseFlags) completeArgs(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if f.config == "" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	if file, err := release.LoadFile(f.config); err == nil {
		for _, spec := range file.Releases {
			if !slices.Contains(args, spec.Name) {
				names = append(names, spec.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
