package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func newGetCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "Print the values, the manifest or the notes of an installed release",
		Example: `  topoform get values web -n shop
  topoform get manifest web -n shop --revision 1`,
		// Without these two, cobra would answer a misspelt subcommand with the help and exit status 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newGetValuesCommand(g), newGetManifestCommand(g), newGetNotesCommand(g))
	return cmd
}

func newGetValuesCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "values NAME",
		Short:   "Print the values that a revision was given, after merging and computing them",
		Example: `  topoform get values web -n shop`,
	}
	output := addOutputFlag(cmd, "yaml", "json")
	return withRevisionReader(cmd, g, func(w io.Writer, c *release.Contents) error {
		switch {
		case c.Values == nil:
			return notStoredError(c, "values")
		case output.format == "json":
			return printJSON(w, c.Values)
		}
		return printYAML(w, c.Values)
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
	return withRevisionReader(cmd, g, func(w io.Writer, c *release.Contents) error {
		objects := c.Objects
		if !*withHooks {
			objects = slices.DeleteFunc(objects, (*manifest.Object).IsHook)
		}
		if *withCRDs {
			objects = slices.Concat(c.CRDs, objects)
		}
		for _, object := range objects {
			fmt.Fprintf(w, "---\n# Source: %s\n", cmp.Or(object.Source, "unknown"))
			if err := printYAML(w, object.Object); err != nil {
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
	return withRevisionReader(cmd, g, func(w io.Writer, c *release.Contents) (err error) {
		if c.Values == nil {
			return notStoredError(c, "notes")
		}
		if notes := strings.TrimSpace(c.Notes); notes != "" {
			_, err = fmt.Fprintln(w, notes)
		}
		return err
	})
}

// withRevisionReader completes a subcommand of get: cmd reads the revision that its argument and flags name, and passes
// it to show.
func withRevisionReader(cmd *cobra.Command, g *globals, show func(io.Writer, *release.Contents) error) *cobra.Command {
	var options release.GetOptions
	files := addFileFlags(cmd, g)
	cmd.Flags().IntVar(&options.Revision, "revision", 0, "revision to read (default: the newest)")
	cmd.Flags().BoolVar(&options.ShowSecrets, "show-secrets", false, "do not mask secret values")
	cmd.Args = releaseNameArgs(0)
	cmd.ValidArgsFunction = g.completeInstalled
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

func notStoredError(c *release.Contents, what string) error {
	return fmt.Errorf("revision %d has its manifest, but no %s, since it was made by Helm or by an older topoform; "+
		"the next revision that apply makes will have them", c.Revision.Number, what)
}
