package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func newGetCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "Print the values, the manifest or the notes of a live revision",
		Example: `  topoform get values web -n shop
  topoform get manifest web -n shop --revision 1`,
		// A command that cannot run shows its help for a misspelt verb, and succeeds.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newGetValuesCommand(g), newGetManifestCommand(g), newGetNotesCommand(g))
	return cmd
}

func newGetValuesCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "values NAME",
		Short:   "Print the values that a revision was given, merged and computed",
		Example: `  topoform get values web -n shop`,
	}
	output := addOutputFlag(cmd, "yaml", "json")
	return printingRevision(cmd, g, func(w io.Writer, c *release.Contents) error {
		switch {
		case c.Values == nil:
			return notStored(c, "values")
		case output.format == "json":
			return printJSON(w, c.Values)
		}
		return printAsYAML(w, c.Values)
	})
}

func newGetManifestCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "manifest NAME",
		Short:   "Print the objects that a revision applied",
		Example: `  topoform get manifest web -n shop --revision 1`,
	}
	withHooks := cmd.Flags().Bool("include-hooks", false, "also print hooks and tests")
	withCRDs := cmd.Flags().Bool("include-crds", false, "also print the objects of crds/")
	return printingRevision(cmd, g, func(w io.Writer, c *release.Contents) error {
		objects := c.Objects
		if !*withHooks {
			objects = slices.DeleteFunc(objects, (*manifest.Object).IsHook)
		}
		if *withCRDs {
			objects = slices.Concat(c.CRDs, objects)
		}
		for _, object := range objects {
			fmt.Fprintf(w, "---\n# Source: %s\n", cmp.Or(object.Source, "unknown"))
			if err := printAsYAML(w, object.Object); err != nil {
				return err
			}
		}
		return nil
	})
}

func newGetNotesCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "notes NAME",
		Short:   "Print the chart's notes for a revision",
		Example: `  topoform get notes web -n shop`,
	}
	return printingRevision(cmd, g, func(w io.Writer, c *release.Contents) (err error) {
		if c.Values == nil {
			return notStored(c, "notes")
		}
		if notes := strings.TrimSpace(c.Notes); notes != "" {
			_, err = fmt.Fprintln(w, notes)
		}
		return err
	})
}

// printingRevision makes cmd read the revision that its argument and flags name, and show it.
func printingRevision(cmd *cobra.Command, g *globals, show func(io.Writer, *release.Contents) error) *cobra.Command {
	var options release.GetOptions
	files := addFileFlags(cmd, g)
	cmd.Flags().IntVar(&options.Revision, "revision", 0, "revision to read, in place of the newest")
	cmd.Flags().BoolVar(&options.ShowSecrets, "show-secrets", false, "do not mask secret values")
	cmd.Args, cmd.ValidArgsFunction = releaseName(0), g.completeInstalled
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, runner, _, err := files.installedWithRunner(args[0])
		if err != nil {
			return err
		}
		contents, err := runner.Get(cmd.Context(), spec.Namespace, spec.Name, options)
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), contents)
	}
	return cmd
}

func notStored(c *release.Contents, what string) error {
	return fmt.Errorf("revision %d has its manifest, but no %s: it was made by Helm, or by a topoform that did not store them; "+
		"the next revision that apply makes will have them", c.Revision.Number, what)
}

func printAsYAML(w io.Writer, content map[string]any) error {
	text, err := yaml.Marshal(content)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
