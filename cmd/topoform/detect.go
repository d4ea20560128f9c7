package main

import (
	"context"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v2"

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
		facts, _, err := detect(cmd.Context(), g)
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

func detect(ctx context.Context, g *globals) (*topology.Facts, *cluster.API, error) {
	client, err := g.connect()
	if err != nil {
		return nil, nil, err
	}
	api, err := client.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	facts, err := topology.Detect(ctx, client, api, topology.Options{Namespace: g.namespace(), Need: topology.NeedSupport})
	return facts, api, err
}

// printYAML follows json tags, and keeps fields in their declared order, which puts the long lists last.
func printYAML(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var ordered yaml.MapSlice
	if err := yaml.Unmarshal(data, &ordered); err != nil {
		return err
	}
	return yaml.NewEncoder(w).Encode(ordered)
}
