package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/rbac"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func newRBACCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rbac" + releaseUse,
		Short: "Print the rights that applying a release needs; needs no cluster",
		Long: `Print the rights that applying a release needs, derived from what it renders on every profile, and on
the topologies of --topology and of the release file's golden section. With --topology cluster the
cluster also names the custom resources.

-o yaml prints a ClusterRole and Roles for whoever runs 'topoform apply'. -o values prints values for
builtin:operator, with what 'topoform run' needs besides.`,
		Example: `  # Roles for a pipeline
  topoform rbac web builtin:service -n shop

  # Install the operator with no more rights than its releases need
  topoform rbac -c topoform.yaml -o values > rbac.yaml
  topoform apply topoform builtin:operator -n topoform --create-namespace -f rbac.yaml --set-file config=topoform.yaml`,
	}
	releases := addReleaseFlags(cmd, g)
	output := addOutputFlag(cmd, "yaml", "values", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		specs, err := rbacSpecs(releases, args, output.format == "values")
		if err != nil {
			return err
		}
		options, err := rbacOptions(cmd.Context(), g, releases.file, specs)
		if err != nil {
			return err
		}
		options.Operator = output.format == "values"
		options.Warn = func(warning string) { fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning) }

		prepared := make([]*release.Prepared, len(specs))
		err = release.InOrder(cmd.Context(), specs, func(ctx context.Context, spec release.Spec) (err error) {
			spec.Redact = true // Rights do not depend on what a secret is.
			prepared[slices.IndexFunc(specs, spec.Is)], err = release.Prepare(ctx, spec)
			return err
		})
		if err != nil {
			return err
		}
		rights, err := rbac.Derive(cmd.Context(), prepared, options)
		if err != nil {
			return err
		}
		name := "topoform"
		if len(specs) == 1 {
			name += ":" + specs[0].Namespace + ":" + specs[0].Name
		}
		return printRights(cmd.OutOrStdout(), output.format, name, rights)
	}
	return cmd
}

// rbacSpecs takes -n, for an operator, as that operator's own namespace, which its releases need not be in.
func rbacSpecs(releases *releaseFlags, args []string, forOperator bool) (specs []release.Spec, err error) {
	if !forOperator || releases.config == "" {
		return releases.specs(args)
	}
	if releases.file, err = releases.one(releases.cmd.Context()); err != nil {
		return nil, err
	}
	if specs, err = releases.file.Select(releases.selection(args)); err != nil {
		return nil, err
	}
	return releases.withFlags(specs)
}

func rbacOptions(ctx context.Context, g *globals, file *release.File, specs []release.Spec) (options rbac.Options, err error) {
	if file != nil {
		options.ClusterOperator = file.Operator.ClusterOperator
		for _, name := range file.Golden.Topologies {
			facts, err := topology.Load(name, "")
			if err != nil {
				return options, err
			}
			options.Facts = append(options.Facts, facts)
		}
	}
	if !slices.ContainsFunc(specs, func(spec release.Spec) bool { return spec.Topology == release.ClusterTopology }) {
		return options, nil
	}
	facts, api, err := detect(ctx, g, topology.Options{Namespace: g.namespace(), Need: topology.NeedSupport})
	options.Facts, options.API = append(options.Facts, facts), api
	return options, err
}

func printRights(w io.Writer, format, name string, rights *rbac.Rights) error {
	switch format {
	case "json":
		return printJSON(w, rights)
	case "values":
		return printYAML(w, map[string]*rbac.Rights{"rbac": rights})
	}
	for _, role := range rights.Roles(name) {
		fmt.Fprintln(w, "---")
		if err := printYAML(w, role); err != nil {
			return err
		}
	}
	return nil
}
