package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v2"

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
		client, err := g.connect()
		if err != nil {
			return err
		}
		api, err := client.Discover(cmd.Context())
		if err != nil {
			return err
		}
		facts, err := topology.Detect(cmd.Context(), client, api, topology.Options{Namespace: g.namespace(), Need: topology.NeedSupport})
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
