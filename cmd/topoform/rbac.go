package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/feature/rbac"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func newRBACCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rbac" + releaseUse,
		Short: "Print the permissions that applying a release needs",
		Long: `Print the permissions that applying a release needs. They are derived from the objects that it renders for
every topology profile, and for the topologies of --topology and of the release file's golden section. With
--topology cluster, the resource names of custom kinds are read from the cluster.

-o yaml prints a ClusterRole and Roles for whoever runs 'topoform apply'. -o values prints values for
builtin:operator, which also include the permissions that 'topoform run' itself needs.`,
		Example: `  # Roles for a pipeline
  topoform rbac web builtin:service -n shop

  # What 'topoform operator install' would grant
  topoform rbac -c topoform.yaml -n topoform -o values`,
	}
	releases := addReleaseFlags(cmd, g)
	output := addOutputFlag(cmd, "yaml", "values", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		forOperator := output.format == "values"
		file, specs, err := rbacSpecs(releases, args, forOperator)
		if err != nil {
			return err
		}
		options, err := fileRBACOptions(cmd, file)
		if err != nil {
			return err
		}
		options.Operator = forOperator
		if slices.ContainsFunc(specs, func(spec release.Spec) bool { return spec.Topology == release.ClusterTopology }) {
			facts, api, err := detect(cmd.Context(), g, topology.Options{Namespace: g.namespace(), Need: topology.NeedSupport})
			if err != nil {
				return err
			}
			options.Facts = append(options.Facts, facts)
			options.API = api
		}
		prepared, err := prepareRedacted(cmd.Context(), specs)
		if err != nil {
			return err
		}
		permissions, err := rbac.Derive(cmd.Context(), prepared, options)
		if err != nil {
			return err
		}
		name := "topoform"
		if len(specs) == 1 {
			name += ":" + specs[0].Namespace + ":" + specs[0].Name
		}
		return printPermissions(cmd.OutOrStdout(), output.format, name, permissions)
	}
	return cmd
}

// rbacSpecs returns the releases of one environment, since permissions are for one cluster. For an operator, -n is the
// operator's own namespace, and does not have to match the releases' namespaces.
func rbacSpecs(releases *releaseFlags, args []string, forOperator bool) (*release.File, []release.Spec, error) {
	if !forOperator || releases.config == "" {
		specs, err := releases.specs(args)
		return releases.file, specs, err
	}
	file, err := releases.loadEnvironment(releases.cmd.Context())
	if err != nil {
		return nil, nil, err
	}
	specs, err := file.Select(releases.selection(args))
	if err == nil {
		specs, err = releases.withFlags(specs)
	}
	return file, specs, err
}

// fileRBACOptions returns the options that a release file implies. file is nil for a release from the command line.
func fileRBACOptions(cmd *cobra.Command, file *release.File) (rbac.Options, error) {
	options := rbac.Options{Warn: func(warning string) { fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning) }}
	if file == nil {
		return options, nil
	}
	options.ClusterOperator = file.Operator.ClusterOperator
	if saved := file.Environment.Saved; saved != nil {
		options.Facts = append(options.Facts, &saved.Facts)
	}
	for _, name := range file.Golden.Topologies {
		facts, err := topology.Load(name, "")
		if err != nil {
			return options, err
		}
		options.Facts = append(options.Facts, facts)
	}
	return options, nil
}

// prepareRedacted loads releases without decrypting their values, since permissions do not depend on a secret's
// content.
func prepareRedacted(ctx context.Context, specs []release.Spec) ([]*release.Prepared, error) {
	prepared := make([]*release.Prepared, len(specs))
	err := release.InOrder(ctx, specs, func(ctx context.Context, spec release.Spec) (err error) {
		spec.Redact = true
		prepared[slices.IndexFunc(specs, spec.Is)], err = release.Prepare(ctx, spec)
		return err
	})
	return prepared, err
}

func printPermissions(w io.Writer, format, name string, permissions *rbac.Permissions) error {
	switch format {
	case "json":
		return printJSON(w, permissions)
	case "values":
		return printYAML(w, map[string]*rbac.Permissions{"rbac": permissions})
	}
	for _, role := range permissions.Roles(name) {
		fmt.Fprintln(w, "---")
		if err := printYAML(w, role); err != nil {
			return err
		}
	}
	return nil
}
