package main

import (
	"context"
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

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 3 * time.Second

// registerCompletion registers a flag's shell completion. It panics if the flag does not exist, which is a programming error.
func registerCompletion(cmd *cobra.Command, flag string, completions cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, completions); err != nil {
		panic(err)
	}
}

func completeTopologies(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return append(topology.Profiles(), release.ClusterTopology), cobra.ShellCompDirectiveDefault
}

// addCompletions sets up completion of the global flags, and of each command's arguments according to its usage line.
// It also gives cobra's `completion` command an example.
func addCompletions(root *cobra.Command, g *globals) {
	registerCompletion(root, "kube-context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return g.contextNames(), cobra.ShellCompDirectiveNoFileComp
	})
	registerCompletion(root, "namespace", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return g.completeFromCluster(cmd, namespaceNames)
	})
	for _, cmd := range root.Commands() {
		usage := strings.Fields(cmd.Use)
		switch {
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

// completeRelease completes NAME CHART, or the names after -c FILE.
func (g *globals) completeRelease(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	config, _ := cmd.Flags().GetString("config")
	// Of the commands that take NAME CHART, only those with --adopt may contact a cluster.
	isFirstArgumentOfLiveCommand := len(args) == 0 && cmd.Flags().Lookup("adopt") != nil
	switch {
	case config != "":
		listed := slices.DeleteFunc(releaseNames(cmd, config), func(name string) bool { return slices.Contains(args, name) })
		return listed, cobra.ShellCompDirectiveNoFileComp
	case cmd.Name() == "delete", cmd.Name() == "status", isFirstArgumentOfLiveCommand:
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
	return g.completeFromCluster(cmd, func(ctx context.Context, client *cluster.Client) (names []string) {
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

// completeFromCluster offers what list finds in the cluster. It offers nothing on an error, which a shell cannot show.
func (g *globals) completeFromCluster(cmd *cobra.Command, list func(context.Context, *cluster.Client) []string) ([]string, cobra.ShellCompDirective) {
	client, err := g.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	return list(ctx, client), cobra.ShellCompDirectiveNoFileComp
}
