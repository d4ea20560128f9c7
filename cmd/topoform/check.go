package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

func newCheckCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check (NAME CHART | -c FILE [NAME...] | MANIFESTS | -)",
		Short: "Find invalid objects, and what would block a drain or a rollout",
		Long: `Check a release or plain manifests for objects that an apiserver would reject, fields that it would
drop, and settings that would block a drain, a rollout or a scale-down.

Each environment is checked with its saved facts. Without facts, every profile is checked, unless
--topology or the release file names one topology. The command also finds the upgrades that would
fail, or leave data behind, when a cluster changes its topology.

Any finding gives exit status 1. What could not be checked is listed on standard error.`,
		Example: `  # Check a chart for every topology profile
  topoform check web ./chart -f values.yaml

  # Check plain manifests against the current cluster, and report only blocking findings
  kustomize build . | topoform check - --topology cluster --blocking-only

  # Accept one finding
  topoform check -c topoform.yaml --waive not-spread=Deployment/cache`,
	}
	var (
		c      = &checker{cmd: cmd, releases: addReleaseFlags(cmd, g)}
		output = addOutputFlag(cmd, "text", "json")
		waive  []string
	)
	cmd.Flags().StringArrayVar(&waive, "waive", nil, "exempt objects from a rule, as RULE=Kind/name; repeatable")
	cmd.Flags().BoolVar(&c.blockingOnly, "blocking-only", false, "report only blocking findings, and no advice")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		c.waivers, err = parseWaivers(waive)
		if err != nil {
			return err
		}
		var report *check.Report
		err = runUntilCanceled(cmd.Context(), func() (err error) {
			report, err = c.checkArguments(args)
			return err
		})
		if err != nil {
			return err
		}
		return c.printReport(report, output.format)
	}
	return cmd
}

func parseWaivers(flags []string) ([]check.Waiver, error) {
	var waivers []check.Waiver
	for _, flag := range flags {
		rules, target, _ := strings.Cut(flag, "=")
		waiver := check.Waiver{Target: manifest.Target(target), Rules: strings.Split(rules, ",")}
		if err := waiver.Validate(); err != nil {
			return nil, fmt.Errorf("--waive takes RULE=Kind/name: %w", err)
		}
		waivers = append(waivers, waiver)
	}
	return waivers, nil
}

// runUntilCanceled returns as soon as ctx is canceled, even if work is blocked on a pipe or busy decoding. That is safe
// for a check, because it writes nothing.
func runUntilCanceled(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- parallel.Catch(work) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// checker runs the checks, for the commands check and adapt.
type checker struct {
	cmd      *cobra.Command
	releases *releaseFlags
	// waivers are those from the command line.
	waivers      []check.Waiver
	blockingOnly bool
	// sharedCharts may be nil. adapt sets it, because it renders each chart several times.
	sharedCharts *matrix.Charts

	validation validate.Cache
	// defaultAPIs holds the APIs of each Kubernetes version.
	defaultAPIs parallel.Once[string, []string]
}

func (c *checker) checkArguments(args []string) (*check.Report, error) {
	hasFile := c.releases.config != ""
	if !hasFile && len(args) == 0 && !term.IsTerminal(int(os.Stdin.Fd())) {
		args = []string{"-"}
	}
	if !hasFile && len(args) == 1 {
		return c.checkManifests(args[0])
	}
	scopes, err := c.releases.scopes(args)
	if err != nil {
		return nil, err
	}
	return c.checkReleases(scopes...)
}

func (c *checker) printReport(report *check.Report, format string) error {
	for _, gap := range report.Gaps() {
		fmt.Fprintln(c.cmd.ErrOrStderr(), "Not judged:", gap)
	}
	lines := report.Lines(topology.Profiles())
	if c.blockingOnly {
		lines = slices.DeleteFunc(lines, func(l check.Line) bool { return !l.Blocking })
	}
	var err error
	if format == "json" {
		err = printJSON(c.cmd.OutOrStdout(), lines)
	} else {
		err = check.Print(c.cmd.OutOrStdout(), lines)
	}
	if err == nil && len(lines) > 0 {
		return errFindings
	}
	return err
}

// checkManifests checks a file of plain manifests, or standard input if path is "-".
func (c *checker) checkManifests(path string) (*check.Report, error) {
	// No chart is loaded. The spec only carries the flags, such as --topology and --fit.
	specs, err := c.releases.specs([]string{"manifests", path})
	if err != nil {
		return nil, err
	}
	spec := specs[0]
	spec.Name = ""
	assignments := slices.Concat(spec.Set, spec.SetString, spec.SetJSON, spec.SetFile, spec.SetLiteral)
	if len(spec.Values) > 0 || len(assignments) > 0 {
		return nil, usageError(c.cmd, errors.New("values need a chart: give a release as NAME CHART"))
	}
	objects, err := readManifests(c.cmd, path)
	if err != nil {
		return nil, usageError(c.cmd, fmt.Errorf("%w\nGive manifests, a release as NAME CHART, or a release file with -c", err))
	}
	cases, err := c.cases(spec)
	if err != nil {
		return nil, err
	}
	if len(spec.Fit) > 0 {
		return c.checkFitted(spec, objects, cases)
	}
	manifests, err := c.readObjects(spec, objects, check.Options{})
	if err != nil {
		return nil, err
	}
	report := &check.Report{}
	return report, addFindings(report, spec, manifests, cases...)
}

// checkFitted checks plain manifests as --fit would change them for each case.
func (c *checker) checkFitted(spec release.Spec, objects []*manifest.Object, cases []matrix.Case) (*check.Report, error) {
	crds, err := c.clusterCRDs(spec, objects)
	if err != nil {
		return nil, err
	}
	report := &check.Report{}
	for _, on := range cases {
		fitted, err := fit.Apply(objects, spec.Fit, fit.Cluster{Facts: on.Facts, Namespace: spec.Namespace, CRD: fit.Among(crds)})
		if err != nil {
			return nil, err
		}
		manifests, err := c.readObjects(spec, fitted, check.Options{CRDs: crds})
		if err != nil {
			return nil, err
		}
		if err := addFindings(report, spec, manifests, on); err != nil {
			return nil, err
		}
	}
	return report, nil
}

// withSettings completes options with the settings of the release and of the command line.
func (c *checker) withSettings(options check.Options, spec release.Spec) check.Options {
	options.Namespace = spec.Namespace
	options.Waivers = slices.Concat(spec.Waive, c.waivers)
	options.Consent = effect.Consent{Recreate: spec.Recreate, AllowDelete: spec.AllowDelete}
	options.Cache = &c.validation
	return options
}

// readObjects does the part of a check that is the same for every case.
func (c *checker) readObjects(spec release.Spec, objects []*manifest.Object, options check.Options) (*check.Manifests, error) {
	crds, err := c.clusterCRDs(spec, slices.Concat(objects, options.CRDs))
	if err != nil {
		return nil, err
	}
	options.CRDs = slices.Concat(options.CRDs, crds)
	return check.Read(objects, c.withSettings(options, spec))
}

// addFindings runs the rules for each case.
func addFindings(report *check.Report, spec release.Spec, manifests *check.Manifests, cases ...matrix.Case) error {
	return parallel.Each(cases, func(on matrix.Case) error {
		report.Add(spec.Name, on.Name, manifests.Findings(on.Facts))
		report.AddGaps(manifests.Gaps(on.Facts))
		return nil
	})
}

// clusterCRDs reads the CRDs of the objects' kinds from the cluster, if the topology is "cluster".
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
