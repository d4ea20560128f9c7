package main

import (
	"bufio"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

func newRenderCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render" + releaseUse,
		Aliases: []string{"template"},
		Short:   "Print a release's manifests; needs no cluster",
		Long: `Print a release's manifests. With no computed values they are those of 'helm template'.
The topology is SingleReplica unless --topology or the release file gives another.`,
		Example: `  # A built-in chart, for three zones
  topoform render web builtin:service --set image=nginx:1.27 --topology MultiZone

  # Your chart, with values computed from the cluster's own facts
  topoform render web ./chart -f values.yaml.gotmpl --topology cluster

  # Every release of a file, each into a folder of its own
  topoform render -c topoform.yaml --output-dir out

  # Every environment, for Argo CD or Flux to sync from Git
  topoform render -c topoform.yaml --gitops --output-dir rendered`,
	}
	var (
		releases           = addReleaseFlags(cmd, g)
		options            render.PrintOptions
		outputDir          string
		upgrade, forGitOps bool
	)
	flags := cmd.Flags()
	flags.BoolVar(&options.IncludeCRDs, "include-crds", false, "also print the chart's crds/")
	flags.BoolVar(&options.SkipTests, "skip-tests", false, "leave out the chart's tests")
	flags.StringArrayVarP(&options.ShowOnly, "show-only", "s", nil, "print only this template, such as templates/service.yaml; repeatable")
	flags.StringVar(&outputDir, "output-dir", "", "write a file for each template into this folder")
	flags.BoolVar(&upgrade, "is-upgrade", false, "set .Release.IsUpgrade instead of .Release.IsInstall")
	flags.BoolVar(&forGitOps, "gitops", false, "render for Argo CD or Flux to sync: with namespaces and CRDs, and refusing generated passwords")
	for _, flag := range []string{"show-only", "is-upgrade"} {
		cmd.MarkFlagsMutuallyExclusive("gitops", flag)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if forGitOps {
			return renderForGitOps(releases, args, outputDir)
		}
		specs, err := releases.specs(args)
		if err != nil {
			return err
		}
		// Every release is rendered before any is printed, so that a failure pipes nothing onward.
		outputs := make([]*render.Output, len(specs))
		err = renderEach(releases, scope{releases.file, specs}, func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (_ *render.Output, err error) {
			env.Release.Upgrade = upgrade
			outputs[i], err = prepared.Render(ctx, env)
			return outputs[i], err
		})
		if err != nil {
			return err
		}
		stdout := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		for i, spec := range specs {
			for _, warning := range outputs[i].Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
			}
			options.NoHooks = spec.NoHooks
			switch {
			case outputDir == "":
				err = outputs[i].Write(stdout, options)
			case releases.file == nil:
				err = outputs[i].WriteDir(stdout, outputDir, options)
			default: // Two releases may share a chart, and with it their files' names.
				err = outputs[i].WriteDir(stdout, filepath.Join(outputDir, spec.Namespace, spec.Name), options)
			}
			if err != nil {
				return err
			}
		}
		return stdout.Flush()
	}
	return cmd
}

// renderFunc renders the release at a position among the picked ones.
type renderFunc func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (*render.Output, error)

// renderEach calls do for each picked release, with a cluster that serves the CRDs of those that it needs. A need that
// is not picked is rendered for its CRDs alone, and so takes no key.
func renderEach(flags *releaseFlags, scope scope, do renderFunc) error {
	specs := release.WithNeeds(scope.picked, scope.all())
	brought := make([][]*manifest.Object, len(specs))
	return release.InOrder(flags.cmd.Context(), specs, func(ctx context.Context, spec release.Spec) error {
		picked := slices.IndexFunc(scope.picked, spec.Is)
		spec.Redact = spec.Redact || picked < 0
		prepared, err := release.Prepare(ctx, spec)
		if err != nil {
			return err
		}
		env, err := renderEnvironment(ctx, flags.globals, prepared.Spec, prepared.Needs(), prepared.AskedFields()...)
		if err != nil {
			return err
		}
		for _, needed := range release.WithNeeds(spec.Needed(specs), specs) {
			env = release.WithCRDs(env, brought[slices.IndexFunc(specs, needed.Is)])
		}

		var output *render.Output
		if picked >= 0 {
			output, err = do(ctx, picked, prepared, env)
		} else {
			output, err = prepared.Render(ctx, env)
		}
		if err == nil && spec.IsNeeded(specs) {
			brought[slices.IndexFunc(specs, spec.Is)], err = prepared.CRDs(output)
		}
		return err
	})
}

// renderEnvironment takes only facts from a cluster, so that a file of them gives the same render.
// As in `helm template`, lookup finds nothing.
func renderEnvironment(ctx context.Context, g *globals, spec release.Spec, need topology.Need, fields ...string) (render.Environment, error) {
	if spec.Topology != release.ClusterTopology {
		return spec.Offline()
	}
	return clusterEnvironment(ctx, g, spec, topology.Options{Need: need, Fields: fields})
}

func clusterEnvironment(ctx context.Context, g *globals, spec release.Spec, options topology.Options) (render.Environment, error) {
	options.Namespace = spec.Namespace
	facts, _, err := detect(ctx, g, options)
	if err == nil && spec.KubeVersion != "" {
		facts, err = facts.AtVersion(spec.KubeVersion)
	}
	if err != nil {
		return render.Environment{}, err
	}
	return spec.Environment(facts), nil
}
