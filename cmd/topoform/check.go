package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

func newCheckCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check (NAME CHART | -c FILE [NAME...] | MANIFESTS | -)",
		Short: "Find invalid objects, and what would block a drain or a rollout; needs no cluster",
		Long: `Find what an apiserver would refuse or drop, and what would block a drain, a rollout or a scale-down,
in a release or in plain manifests. It looks at each environment on its saved facts, or else at every
profile, unless --topology or the release file gives one topology. It also follows each change of
topology, and finds what an upgrade would refuse or leave behind. Any finding gives exit status 1.
What could not be judged is listed on standard error.`,
		Example: `  # A chart, on every profile
  topoform check web ./chart -f values.yaml

  # Plain manifests, on the cluster at hand, without the rules that only advise
  kustomize build . | topoform check - --topology cluster --blocking-only

  # Accept one finding
  topoform check -c topoform.yaml --waive not-spread=Deployment/cache`,
	}
	var (
		c            = checker{cmd: cmd, releases: addReleaseFlags(cmd, g)}
		output       = addOutputFlag(cmd, "text", "json")
		waive        []string
		blockingOnly bool
	)
	cmd.Flags().StringArrayVar(&waive, "waive", nil, "exempt objects from a rule, as RULE=Kind/name; repeatable")
	cmd.Flags().BoolVar(&blockingOnly, "blocking-only", false, "leave out the rules that only advise")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, flag := range waive {
			rules, target, _ := strings.Cut(flag, "=")
			waiver := check.Waiver{Target: manifest.Target(target), Rules: strings.Split(rules, ",")}
			if err := waiver.Validate(); err != nil {
				return fmt.Errorf("--waive takes RULE=Kind/name: %w", err)
			}
			c.waivers = append(c.waivers, waiver)
		}
		err := unlessStopped(cmd.Context(), func() error {
			if err := c.run(args); err != nil || blockingOnly {
				return err
			}
			return c.unusedValues()
		})
		if err != nil {
			return err
		}
		for _, gap := range c.report.Gaps() {
			fmt.Fprintln(cmd.ErrOrStderr(), "Not judged:", gap)
		}
		lines := slices.DeleteFunc(c.report.Lines(topology.Profiles()), func(l check.Line) bool { return blockingOnly && !l.Blocking })
		if output.format == "json" {
			err = printJSON(cmd.OutOrStdout(), lines)
		} else {
			err = check.Print(cmd.OutOrStdout(), lines)
		}
		if err == nil && len(lines) > 0 {
			return errFindings
		}
		return err
	}
	return cmd
}

// unlessStopped returns as soon as a signal comes, wherever the work is: reading a pipe, decoding, or judging. A check
// writes nothing, so there is nothing to finish.
func unlessStopped(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- parallel.Catch(work) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type checker struct {
	cmd      *cobra.Command
	releases *releaseFlags
	waivers  []check.Waiver
	charts   matrix.Charts
	targets  targets
	report   check.Report
}

func (c *checker) run(args []string) error {
	if c.releases.config == "" && len(args) == 0 && !term.IsTerminal(int(os.Stdin.Fd())) {
		args = []string{"-"}
	}
	if c.releases.config == "" && len(args) == 1 {
		return c.manifests(args[0])
	}
	scopes, err := c.releases.scopes(args)
	for _, scope := range scopes {
		if err == nil {
			err = c.environment(scope)
		}
	}
	return err
}

func (c *checker) environment(scope scope) error {
	releases := matrix.Releases{All: scope.all(), Picked: scope.picked, Charts: &c.charts, Cases: c.cases}
	var following followers
	err := releases.Each(c.cmd.Context(), func(prepared *release.Prepared) func(matrix.Rendered) error {
		return func(rendered matrix.Rendered) error {
			following.add(prepared, rendered)
			return c.rendered(prepared, rendered)
		}
	})
	if err != nil {
		return err
	}
	return parallel.Each(slices.Collect(maps.Keys(following.renders)), func(prepared *release.Prepared) error {
		return c.changes(c.cmd.Context(), prepared, following.renders[prepared])
	})
}

func (c *checker) rendered(prepared *release.Prepared, rendered matrix.Rendered) error {
	spec := prepared.Spec
	c.targets.add(prepared, rendered.Cases)
	crds, err := rendered.Output.CRDs()
	if err != nil {
		return err
	}
	for _, warning := range rendered.Output.Warnings {
		if why, found := strings.CutPrefix(warning, "valuesFrom: "); found {
			c.report.AddGaps([]check.Gap{{What: "a valuesFrom of release " + spec.Name, Why: why}})
		}
	}
	options := check.Options{CRDs: rendered.Cases[0].NeededCRDs, Secrets: rendered.Output.Secrets}
	return c.judge(spec, slices.Concat(rendered.Objects, crds), options, rendered.Cases...)
}

func (c *checker) manifests(path string) error {
	// No chart is read, but the flags come out of the one place that knows them.
	specs, err := c.releases.specs([]string{"manifests", path})
	if err != nil {
		return err
	}
	spec := specs[0]
	spec.Name = ""
	if sources := spec.ValueSources(); len(sources.Layers)+len(slices.Concat(sources.Set, sources.SetString, sources.SetJSON, sources.SetFile, sources.SetLiteral)) > 0 {
		return usageError(c.cmd, errors.New("values need a chart: give a release as NAME CHART"))
	}
	objects, err := readManifests(c.cmd, path)
	if err != nil {
		return usageError(c.cmd, fmt.Errorf("%w\nGive manifests, a release as NAME CHART, or a release file with -c", err))
	}
	cases, err := c.cases(spec)
	if err != nil {
		return err
	}
	if len(spec.Fit) == 0 {
		return c.judge(spec, objects, check.Options{}, cases...)
	}
	crds, err := c.clusterCRDs(spec, objects)
	if err != nil {
		return err
	}
	for _, on := range cases {
		fitted, err := fit.Apply(objects, spec.Fit, fit.Cluster{Facts: on.Facts, Namespace: spec.Namespace, CRD: fit.Among(crds)})
		if err != nil {
			return err
		}
		if err := c.judge(spec, fitted, check.Options{CRDs: crds}, on); err != nil {
			return err
		}
	}
	return nil
}

// options adds what the release and the flags say.
func (c *checker) options(spec release.Spec, options check.Options) check.Options {
	options.Namespace, options.Waivers = spec.Namespace, slices.Concat(spec.Waive, c.waivers)
	options.Consent = effect.Consent{Recreate: spec.Recreate, AllowDelete: spec.AllowDelete}
	return options
}

// judge reports on objects that are the same in each of the cases.
func (c *checker) judge(spec release.Spec, objects []*manifest.Object, options check.Options, cases ...matrix.Case) error {
	options = c.options(spec, options)
	crds, err := c.clusterCRDs(spec, slices.Concat(objects, options.CRDs))
	if err != nil {
		return err
	}
	options.CRDs = slices.Concat(options.CRDs, crds)
	manifests, err := check.Read(objects, options)
	if err != nil {
		return err
	}
	return parallel.Each(cases, func(on matrix.Case) error {
		c.report.Add(spec.Name, on.Name, manifests.Findings(on.Facts))
		c.report.AddGaps(manifests.Gaps(on.Facts))
		return nil
	})
}

// clusterCRDs returns none unless the release is checked on the cluster.
func (c *checker) clusterCRDs(spec release.Spec, objects []*manifest.Object) ([]*manifest.Object, error) {
	if spec.Topology != release.ClusterTopology {
		return nil, nil
	}
	client, err := c.releases.globals.connect()
	if err != nil {
		return nil, err
	}
	api, err := client.Discover(c.cmd.Context())
	if err != nil {
		return nil, err
	}
	return check.ClusterCRDs(c.cmd.Context(), client, api, objects), nil
}

func (c *checker) cases(spec release.Spec) ([]matrix.Case, error) {
	if spec.Topology == release.ClusterTopology {
		env, err := c.clusterEnvironment(spec)
		return []matrix.Case{{Name: caseName(spec), Environment: env}}, err
	}
	names := topology.Profiles()
	if spec.Topology != "" || spec.In.Facts != "" {
		names = []string{spec.Topology}
	}
	var cases []matrix.Case
	for _, spec.Topology = range names {
		env, err := spec.Offline()
		if err != nil {
			return nil, err
		}
		if !env.Live {
			env.APIVersions, env.Live = append(kubeapi.Defaults(env.KubeVersion), env.APIVersions...), true
		}
		cases = append(cases, matrix.Case{Name: caseName(spec), Environment: env})
	}
	return cases, nil
}

// clusterEnvironment probes the gated fields, which unsupported goes by, and those that the release asks for.
func (c *checker) clusterEnvironment(spec release.Spec) (render.Environment, error) {
	options := topology.Options{Need: topology.NeedSupport, AllGated: true}
	if spec.Name != "" {
		spec.Redact = true
		prepared, err := release.Prepare(c.cmd.Context(), spec)
		if err != nil {
			return render.Environment{}, err
		}
		options.Fields = prepared.AskedFields()
	}
	return clusterEnvironment(c.cmd.Context(), c.releases.globals, spec, options)
}

// caseName is the environment's, followed by the topology where that is not the environment's own.
func caseName(spec release.Spec) string {
	if spec.In.Name != "" && spec.Topology != "" {
		return spec.In.Name + " as " + spec.Topology
	}
	return spec.In.Name + spec.Topology
}
