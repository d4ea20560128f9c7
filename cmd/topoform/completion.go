package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/charts"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

// completionTime keeps a cluster that does not answer from freezing the shell.
const completionTime = 3 * time.Second

// complete gives a flag its shell completion. That fails only for a flag that does not exist.
func complete(cmd *cobra.Command, flag string, completions cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completions); err != nil {
		panic(err)
	}
}

func completeTopologies(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return append(topology.Profiles(), release.ClusterTopology), cobra.ShellCompDirectiveDefault
}

// addCompletions gives the commands what their usage lines call for, and cobra's own command its examples.
func addCompletions(root *cobra.Command, g *globals) {
	complete(root, "kube-context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := g.clientConfig().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	complete(root, "namespace", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return g.fromCluster(cmd, namespaceNames)
	})
	for _, cmd := range root.Commands() {
		switch usage := strings.Fields(cmd.Use); {
		case strings.Contains(cmd.Use, "-c FILE [NAME...]"):
			cmd.ValidArgsFunction = g.completeRelease
		case len(usage) > 1 && strings.Trim(usage[1], "[]") == "NAME":
			cmd.ValidArgsFunction = g.completeInstalled
		default:
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}

	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = `  source <(topoform completion bash)
  topoform completion fish > ~/.config/fish/completions/topoform.fish`
}

// completeRelease completes RELEASE.
func (g *globals) completeRelease(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	config, _ := cmd.Flags().GetString("config")
	switch {
	case config != "":
		listed := slices.DeleteFunc(releaseNames(cmd, config), func(name string) bool { return slices.Contains(args, name) })
		return listed, cobra.ShellCompDirectiveNoFileComp
	case cmd.Name() == "delete", cmd.Name() == "status", len(args) == 0 && cmd.Flags().Lookup("adopt") != nil: // The others need no cluster.
		return g.completeInstalled(cmd, args, prefix)
	case len(args) == 1:
		for _, name := range charts.Names() {
			names = append(names, "builtin:"+name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// releaseNames lists the releases of a file, in the environments of -e or else in all.
func releaseNames(cmd *cobra.Command, config string) (names []string) {
	whole, err := release.LoadFile(config)
	if err != nil {
		return nil
	}
	environments, _ := cmd.Flags().GetStringArray("environment")
	files, _ := whole.InEach(environments...)
	for _, file := range files {
		for _, spec := range file.Releases {
			if !slices.Contains(names, spec.Name) {
				names = append(names, spec.Name)
			}
		}
	}
	return names
}

// completeInstalled completes the name of a release in the cluster.
func (g *globals) completeInstalled(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if config, _ := cmd.Flags().GetString("config"); config != "" {
		return releaseNames(cmd, config), cobra.ShellCompDirectiveNoFileComp
	}
	return g.fromCluster(cmd, func(ctx context.Context, client *cluster.Client) (names []string) {
		releases, _ := (&release.Runner{Cluster: client}).List(ctx, g.namespace())
		for _, summary := range releases {
			names = append(names, cobra.CompletionWithDesc(summary.Name, summary.Chart))
		}
		return names
	})
}

func namespaceNames(ctx context.Context, client *cluster.Client) (names []string) {
	if list, err := client.Typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{}); err == nil {
		for _, namespace := range list.Items {
			names = append(names, namespace.Name)
		}
	}
	return names
}

// fromCluster offers nothing where anything fails, as a shell has no place for an error.
func (g *globals) fromCluster(cmd *cobra.Command, list func(context.Context, *cluster.Client) []string) ([]string, cobra.ShellCompDirective) {
	client, err := g.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	return list(ctx, client), cobra.ShellCompDirectiveNoFileComp
}
