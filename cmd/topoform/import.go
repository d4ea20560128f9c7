package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/cmd/topoform/internal/helmimport"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/format/helmrelease"
)

func newImportCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [NAME...]",
		Short: "Write a release file for the releases that Helm has installed",
		Long: `Write topoform.yaml and values files from the releases that Helm 3 or 4 has installed.
It changes nothing in the cluster and overwrites no file. The values files may hold passwords, so
they are readable only by you.`,
		Example: `  # Import every release in the cluster, then see what taking them over would change
  topoform import --all-namespaces --output-dir prod
  topoform diff -c prod/topoform.yaml --adopt`,
	}
	output := addOutputFlag(cmd, "text", "json")
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "look in every namespace")
	dir := cmd.Flags().String("output-dir", ".", "directory to write into")

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		client, err := g.connect()
		if err != nil {
			return err
		}
		namespace := g.namespace()
		if *all {
			namespace = ""
		}
		releases, err := findHelmReleases(cmd.Context(), client, namespace, names)
		if err != nil {
			return err
		}
		imported, err := helmimport.New(cmd.Context(), releases, g.context())
		if err != nil {
			return err
		}
		if err := imported.Write(*dir); err != nil {
			return err
		}
		if output.format == "json" {
			return printJSON(cmd.OutOrStdout(), imported.Entries)
		}
		for _, entry := range imported.Entries {
			fmt.Fprintf(cmd.OutOrStdout(), "imported %s/%s\n", entry.Namespace, entry.Name)
			for _, note := range entry.Notes {
				fmt.Fprintln(cmd.OutOrStdout(), "  note:", note)
			}
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Next: topoform diff -c %s --adopt\n", filepath.Join(*dir, helmimport.FileName))
		return nil
	}
	return cmd
}

// findHelmReleases returns the named releases of a namespace, or all of them. The namespace "" is every namespace.
func findHelmReleases(ctx context.Context, client *cluster.Client, namespace string, names []string) ([]*helmrelease.Release, error) {
	releases, err := helmrelease.List(ctx, client, namespace)
	switch {
	case err != nil:
		return nil, err
	case len(releases) == 0 && namespace == "":
		return nil, fmt.Errorf("found no Helm release in %s; check --kube-context", client.Config.Host)
	case len(releases) == 0:
		return nil, fmt.Errorf("found no Helm release in namespace %s; try -n or --all-namespaces", namespace)
	}
	var known []string
	for _, release := range releases {
		known = append(known, release.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("found no Helm release %q; %s", name, text.Suggest(name, known))
		}
	}
	return slices.DeleteFunc(releases, func(r *helmrelease.Release) bool {
		return len(names) > 0 && !slices.Contains(names, r.Name)
	}), nil
}
