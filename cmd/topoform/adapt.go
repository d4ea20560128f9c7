package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/topoform/topoform/cmd/topoform/internal/helmimport"
	"github.com/topoform/topoform/cmd/topoform/internal/newfiles"
	"github.com/topoform/topoform/internal/feature/adapt"
	"github.com/topoform/topoform/internal/feature/bundle"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func newAdaptCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adapt" + releaseUse,
		Short: "Write the values and fit rules that make a chart follow the topology",
		Long: `Find the values of a chart that set replicas, disruption budgets, spreading and trafficDistribution,
by rendering it with different values. Write them to NAME.yaml.gotmpl, a template that computes them
from the topology. Where the chart has no such value, add a fit rule that edits the rendered object.
A workload is scaled only if the chart shows that this is safe, and your own values are not changed.

Given NAME CHART, adapt also writes a release file, topoform.yaml. Given -c FILE, it prints the lines
to add to that file. It never overwrites a file. The result is checked for every topology profile,
and the exit status is 1 if there is a blocking finding.`,
		Example: `  # Adapt a public chart, and install it
  topoform adapt argocd argo-cd --repo https://argoproj.github.io/argo-helm -n argocd --create-namespace --output-dir argocd
  topoform apply -c argocd/topoform.yaml

  # Adapt one release of a release file
  topoform adapt -c topoform.yaml web`,
	}
	cmd.Annotations = map[string]string{takesNoBundle: "true"}
	a := &adapter{checker: checker{cmd: cmd, releases: addReleaseFlags(cmd, g), sharedCharts: &matrix.Charts{}}}
	output := addOutputFlag(cmd, "text", "json")
	cmd.Flags().StringVar(&a.dir, "output-dir", "", "directory to write into (default: the release file's, or else the current one)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		adapted, err := a.run(cmd.Context(), args)
		if err != nil {
			return err
		}
		if output.format == "json" {
			err = printJSON(cmd.OutOrStdout(), adapted)
		} else {
			err = a.print(cmd.OutOrStdout(), adapted)
		}
		if err == nil && slices.ContainsFunc(adapted, func(r adaptedRelease) bool { return len(r.blocking()) > 0 }) {
			return errFindings
		}
		return err
	}
	return cmd
}

// adapter runs `topoform adapt`. It embeds the checker of `topoform check`, with which it verifies its result.
type adapter struct {
	checker

	dir string
}

// adaptedRelease is what adapt has done for one release.
type adaptedRelease struct {
	Name      string           `json:"name"`
	Namespace string           `json:"namespace"`
	Workloads []adapt.Decision `json:"workloads"`
	Fit       []adapt.Rule     `json:"fit,omitempty"`
	// Files are the paths that were written.
	Files []string `json:"files,omitempty"`
	// Lines is the YAML that the user has to add to the release in an existing release file.
	Lines    string       `json:"lines,omitempty"`
	Findings []check.Line `json:"findings"`

	toWrite []newfiles.File
}

func (r adaptedRelease) blocking() []check.Line {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(l check.Line) bool { return !l.Blocking })
}

// run adapts the releases. It writes no file until every one of them has been adapted and checked.
func (a *adapter) run(ctx context.Context, args []string) ([]adaptedRelease, error) {
	if bundle.IsReference(a.releases.config) {
		return nil, errors.New("a bundle cannot change; adapt the release file that it was made from, and push that")
	}
	specs, err := a.releases.specs(args)
	if err != nil {
		return nil, err
	}
	if file := a.releases.file; file != nil && a.dir == "" {
		a.dir = filepath.Dir(file.Path())
	}
	a.dir = cmp.Or(a.dir, ".")
	if a.releases.file == nil { // Fail before the slow part if the release file cannot be written.
		if err := cmp.Or(adapt.RefuseStreams(specs[0]), a.refuseOverwrite(newfiles.File{Name: helmimport.FileName})); err != nil {
			return nil, err
		}
	}

	adapted := make([]adaptedRelease, len(specs))
	var files []newfiles.File
	for i, spec := range specs {
		name := adapt.TemplateName(spec)
		sharesName := slices.ContainsFunc(specs, func(other release.Spec) bool { return other.Name == spec.Name && !other.Is(spec) })
		if sharesName {
			name = spec.Namespace + "." + name
		}
		adapted[i], err = a.adaptRelease(ctx, spec, name)
		if err != nil {
			return nil, err
		}
		files = append(files, adapted[i].toWrite...)
	}
	if err := a.refuseOverwrite(files...); err != nil || len(files) == 0 {
		return adapted, err
	}
	return adapted, newfiles.Write(a.dir, files...)
}

func (a *adapter) refuseOverwrite(files ...newfiles.File) error {
	if path := newfiles.FirstExisting(a.dir, files...); path != "" {
		return fmt.Errorf("%s exists, and adapt overwrites nothing; choose another --output-dir", path)
	}
	return nil
}

func (a *adapter) adaptRelease(ctx context.Context, spec release.Spec, templateName string) (adaptedRelease, error) {
	unpinned, err := withoutTopology(spec)
	if err != nil {
		return adaptedRelease{}, err
	}
	prepared, cases, err := a.prepare(ctx, unpinned)
	if err != nil {
		return adaptedRelease{}, err
	}
	result, err := adapt.Run(ctx, prepared, cases)
	if err != nil {
		return adaptedRelease{}, err
	}
	r := adaptedRelease{Name: spec.Name, Namespace: spec.Namespace, Workloads: append([]adapt.Decision{}, result.Workloads...), Fit: result.Rules}
	r.Findings, err = a.checkResult(result, unpinned)
	if err != nil {
		return r, err
	}

	if result.Template != "" {
		r.toWrite = []newfiles.File{{Name: templateName, Content: []byte(result.Template)}}
	}
	switch {
	case a.releases.file == nil:
		releaseFile, err := a.newReleaseFile(result, spec, prepared)
		if err != nil {
			return r, err
		}
		r.toWrite = append(r.toWrite, releaseFile)
	case result.Template != "" || len(result.Rules) > 0:
		lines, err := result.Lines(filepath.Dir(a.releases.file.Path()), filepath.Join(a.dir, templateName))
		if err != nil {
			return r, err
		}
		r.Lines = string(lines)
	}
	for _, file := range r.toWrite {
		r.Files = append(r.Files, filepath.Join(a.dir, file.Name))
	}
	return r, nil
}

// newReleaseFile returns the topoform.yaml for a release that was given as NAME CHART.
func (a *adapter) newReleaseFile(result *adapt.Result, spec release.Spec, prepared *release.Prepared) (newfiles.File, error) {
	isRemote := len(prepared.Chart.Paths()) == 0 && !strings.HasPrefix(spec.Chart, "builtin:")
	if isRemote { // Pin the version that was tried, since another one may name its values differently.
		spec.Version = prepared.Chart.Version()
	}
	content, err := result.ReleaseFile(spec, a.dir)
	return newfiles.File{Name: helmimport.FileName, Content: content, Private: adapt.MayHoldSecrets(spec)}, err
}

// withoutTopology returns the release with no topology set, so that it is rendered for every profile. If it had a facts
// file, it keeps that file's Kubernetes version and APIs.
func withoutTopology(spec release.Spec) (release.Spec, error) {
	if spec.Topology == release.ClusterTopology {
		spec.Topology = ""
	}
	env, err := spec.Offline()
	if err == nil && env.Live {
		spec.KubeVersion, spec.APIVersions = env.KubeVersion, env.APIVersions
	}
	spec.Topology, spec.In.Facts = "", ""
	return spec, err
}

// prepare loads a release, and returns the cases that `topoform check` would render it for. Each case includes the CRDs
// of the release's dependencies.
func (a *adapter) prepare(ctx context.Context, spec release.Spec) (prepared *release.Prepared, cases []matrix.Case, err error) {
	err = a.matrix(scope{a.releases.file, []release.Spec{spec}}).Each(ctx, func() matrix.Visitor {
		return func(r *matrix.Release) error { // There is one environment, so this is called once.
			prepared = r.Prepared
			for _, rendered := range r.Renders {
				cases = append(cases, rendered.Cases...)
			}
			return nil
		}
	})
	slices.SortFunc(cases, func(a, b matrix.Case) int { return cmp.Compare(a.Name, b.Name) })
	return prepared, cases, err
}

// checkResult runs `topoform check` on the release as it will be once the template and the fit rules are added.
func (a *adapter) checkResult(result *adapt.Result, spec release.Spec) ([]check.Line, error) {
	dir, err := os.MkdirTemp("", "topoform-adapt-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	template := newfiles.File{Name: adapt.TemplateName(spec), Content: []byte(result.Template)}
	if err := newfiles.Write(dir, template); err != nil {
		return nil, err
	}
	adapted := result.Added(spec, filepath.Join(dir, template.Name))
	report, err := a.checkReleases(scope{a.releases.file, []release.Spec{adapted}})
	if err != nil {
		return nil, err
	}
	return report.Lines(topology.Profiles()), nil
}

func (a *adapter) print(w io.Writer, adapted []adaptedRelease) error {
	for i, r := range adapted {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if a.releases.file != nil {
			fmt.Fprintf(w, "Release %s/%s:\n", r.Namespace, r.Name)
		}
		for _, decision := range r.Workloads {
			verb := "leaves"
			if decision.Scaled {
				verb = "scales"
			}
			fmt.Fprintf(w, "%s %s: %s\n", verb, decision.Object, decision.Reason)
		}
		for _, path := range r.Files {
			fmt.Fprintln(w, "wrote", path)
		}
		switch {
		case r.Lines != "":
			fmt.Fprintf(w, "Add these lines to the release. List the template before your own values, and the fit rules after your own:\n\n%s\n", r.Lines)
		case a.releases.file != nil:
			fmt.Fprintln(w, "There is nothing to add to the release.")
		}
		if err := printFindings(w, r); err != nil {
			return err
		}
	}
	return nil
}

func printFindings(w io.Writer, r adaptedRelease) error {
	blocking := r.blocking()
	switch {
	case len(blocking) > 0:
		return check.Print(w, blocking)
	case len(r.Findings) > 0:
		fmt.Fprintf(w, "No blocking finding on any profile, and %d advisory, which topoform check lists.\n", len(r.Findings))
	default:
		fmt.Fprintln(w, "No findings on any profile.")
	}
	return nil
}
