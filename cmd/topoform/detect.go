package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/topology"
)

func newDetectCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detect",
		Short: "Print the cluster's topology and what its apiserver supports",
		Long: `Print the facts that templates of values read as .Topology. Nothing is written to the cluster:
support is probed with dry runs, in the namespace of -n. Proxy URLs are printed without credentials.`,
		Example: `  # Save a cluster's facts, and render for it anywhere
  topoform detect > prod-facts.yaml
  topoform render web builtin:service --topology prod-facts.yaml`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(cmd, "yaml", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		facts, _, err := detect(cmd.Context(), g, topology.Options{Namespace: g.namespace(), Need: topology.NeedSupport})
		if err != nil {
			return err
		}
		if output.format == "json" {
			return printJSON(cmd.OutOrStdout(), facts.Redacted())
		}
		return printYAML(cmd.OutOrStdout(), facts.Redacted())
	}
	return cmd
}

func detect(ctx context.Context, g *globals, options topology.Options) (*topology.Facts, *cluster.API, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	api, err := client.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	facts, err := topology.Detect(ctx, client, api, options)
	return facts, api, err
}
