package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

func newRenderCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render" + releaseUse,
		Aliases: []string{"template"},
		Short:   "Print a release's manifests",
		Long: `Print a release's manifests. Without computed values, they are the same as from 'helm template'.
The topology is SingleReplica unless --topology or the release file gives another.`,
		Example: `  # A built-in chart, for three zones
  topoform render web builtin:service --set image=nginx:1.27 --topology MultiZone

  # Your chart, with values computed from the cluster's own facts
  topoform render web ./chart -f values.yaml.gotmpl --topology cluster

  # Every release of a file, each into its own directory
  topoform render -c topoform.yaml --output-dir out

  # Every environment, for Argo CD or Flux to sync from Git
  topoform render -c topoform.yaml --gitops --output-dir rendered`,
	}
	var (
		r         = renderCommand{releases: addReleaseFlags(cmd, g)}
		forGitOps bool
	)
	flags := cmd.Flags()
	flags.BoolVar(&r.printOptions.IncludeCRDs, "include-crds", false, "also print the chart's crds/")
	flags.BoolVar(&r.printOptions.SkipTests, "skip-tests", false, "leave out the chart's tests")
	flags.StringArrayVarP(&r.printOptions.ShowOnly, "show-only", "s", nil, "print only this template, such as templates/service.yaml; repeatable")
	flags.StringVar(&r.outputDir, "output-dir", "", "write a file for each template into this directory")
	flags.BoolVar(&r.isUpgrade, "is-upgrade", false, "set .Release.IsUpgrade instead of .Release.IsInstall")
	flags.BoolVar(&forGitOps, "gitops", false, "render for Argo CD or Flux: add namespaces and CRDs, and refuse generated passwords")
	for _, flag := range []string{"show-only", "is-upgrade"} {
		cmd.MarkFlagsMutuallyExclusive("gitops", flag)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if forGitOps {
			return renderForGitOps(r.releases, args, r.outputDir)
		}
		return r.run(cmd, args)
	}
	return cmd
}

// renderCommand holds the flags of `topoform render`.
type renderCommand struct {
	releases     *releaseFlags
	printOptions render.PrintOptions
	outputDir    string
	isUpgrade    bool
}

// run renders every release before it prints any, so that a failure never sends partial output down a pipe.
func (r *renderCommand) run(cmd *cobra.Command, args []string) error {
	specs, err := r.releases.specs(args)
	if err != nil {
		return err
	}
	outputs := make([]*render.Output, len(specs))
	renderer := &scopeRenderer{globals: r.releases.globals}
	err = renderer.renderEach(cmd.Context(), scope{r.releases.file, specs},
		func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (*render.Output, error) {
			env.Release.Upgrade = r.isUpgrade
			output, err := prepared.Render(ctx, env)
			outputs[i] = output
			return output, err
		})
	if err != nil {
		return err
	}

	stdout := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	for i, spec := range specs {
		for _, warning := range outputs[i].Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
		}
		if err := r.write(stdout, spec, outputs[i]); err != nil {
			return err
		}
	}
	return stdout.Flush()
}

func (r *renderCommand) write(stdout io.Writer, spec release.Spec, output *render.Output) error {
	options := r.printOptions
	options.NoHooks = spec.NoHooks
	switch {
	case r.outputDir == "":
		return output.Write(stdout, options)
	case r.releases.file == nil:
		return output.WriteDir(stdout, r.outputDir, options)
	default: // Two releases may use the same chart, and would overwrite each other's files.
		return output.WriteDir(stdout, filepath.Join(r.outputDir, spec.Namespace, spec.Name), options)
	}
}

// scopeRenderer renders releases for one cluster each, as `topoform render` does. Unlike a matrix.Matrix, it decrypts
// values and generates real ones.
type scopeRenderer struct {
	globals *globals
	charts  matrix.Charts
}

// renderFunc renders the selected release at index i.
type renderFunc func(ctx context.Context, i int, prepared *release.Prepared, env render.Environment) (*render.Output, error)

// renderEach calls renderSelected for each selected release, after its dependencies and with their CRDs. A dependency that is
// not selected is rendered only for its CRDs, so its values are not decrypted.
func (r *scopeRenderer) renderEach(ctx context.Context, s scope, renderSelected renderFunc) error {
	specs := release.WithNeeds(s.selected, s.all())
	var installed matrix.InstalledCRDs
	return release.InOrder(ctx, specs, func(ctx context.Context, spec release.Spec) error {
		index := slices.IndexFunc(s.selected, spec.Is)
		isSelected := index >= 0
		spec.Redact = spec.Redact || !isSelected
		prepared, err := r.charts.Prepare(ctx, spec)
		if err != nil {
			return err
		}
		env, err := renderEnvironment(ctx, r.globals, prepared)
		if err != nil {
			return err
		}
		env = installed.AddTo(matrix.Case{Environment: env}, matrix.Dependencies(spec, specs)).Environment

		var output *render.Output
		if isSelected {
			output, err = renderSelected(ctx, index, prepared, env)
		} else {
			output, err = prepared.Render(ctx, env)
		}
		if err != nil || !spec.IsNeeded(specs) {
			return err
		}
		return installed.Record(prepared, "", output)
	})
}

// renderEnvironment describes the cluster that a release is rendered for. From a real cluster it takes only the facts,
// so that a saved file of those facts gives the same render. As in `helm template`, lookup finds nothing.
func renderEnvironment(ctx context.Context, g *globals, prepared *release.Prepared) (render.Environment, error) {
	if prepared.Spec.Topology != release.ClusterTopology {
		return prepared.Spec.Offline()
	}
	return clusterEnvironment(ctx, g, prepared.Spec, topology.Options{Need: prepared.Needs(), Fields: prepared.AskedFields()})
}

// clusterEnvironment detects the facts of the current cluster. If the release names a Kubernetes version, it describes
// that cluster at that version.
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
