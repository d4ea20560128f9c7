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
	"sync"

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
		Short: "Write the values and fit rules that make a chart follow the topology; needs no cluster",
		Long: `Find out, by trying a chart's values, which of them set replicas, budgets, spreading and
trafficDistribution. Write them to NAME.yaml.gotmpl, computed from the topology, with fit rules where the
chart has none. Only what the chart shows to be safe is scaled, and your own values stay as they are.

NAME CHART also gets a topoform.yaml. For a release file, the lines to add are printed. No file is
overwritten. The result is checked on every profile, and a blocking finding gives exit status 1.`,
		Example: `  # A public chart, ready to apply
  topoform adapt argocd argo-cd --repo https://argoproj.github.io/argo-helm -n argocd --output-dir argocd
  topoform apply -c argocd/topoform.yaml

  # One release of a file
  topoform adapt -c topoform.yaml web`,
	}
	cmd.Annotations = map[string]string{takesNoBundle: "true"}
	a := &adapter{checker: checker{cmd: cmd, releases: addReleaseFlags(cmd, g)}}
	output := addOutputFlag(cmd, "text", "json")
	cmd.Flags().StringVar(&a.dir, "output-dir", "", "folder to write into (default: the release file's, or else the current one)")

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
	// Lines are to be added to the release in its file.
	Lines    string       `json:"lines,omitempty"`
	Findings []check.Line `json:"findings"`

	files []newfiles.File
}

func (r adaptedRelease) blocking() []check.Line {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(l check.Line) bool { return !l.Blocking })
}

// run writes nothing until every release is adapted and checked.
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
	if a.releases.file == nil {
		if err := cmp.Or(adapt.RefuseStreams(specs[0]), a.refuseTaken(newfiles.File{Name: helmimport.FileName})); err != nil {
			return nil, err
		}
	}

	adapted := make([]adaptedRelease, len(specs))
	var files []newfiles.File
	for i, spec := range specs {
		name := adapt.TemplateName(spec)
		if slices.ContainsFunc(specs, func(other release.Spec) bool { return other.Name == spec.Name && !other.Is(spec) }) {
			name = spec.Namespace + "." + name
		}
		if adapted[i], err = a.adapt(ctx, spec, name); err != nil {
			return nil, err
		}
		files = append(files, adapted[i].files...)
	}
	if err := a.refuseTaken(files...); err != nil || len(files) == 0 {
		return adapted, err
	}
	return adapted, newfiles.Write(a.dir, files...)
}

func (a *adapter) refuseTaken(files ...newfiles.File) error {
	if path := newfiles.Taken(a.dir, files...); path != "" {
		return fmt.Errorf("%s exists, and adapt overwrites nothing; choose another --output-dir", path)
	}
	return nil
}

func (a *adapter) adapt(ctx context.Context, spec release.Spec, templateName string) (adaptedRelease, error) {
	everywhere, err := onEveryProfile(spec)
	if err != nil {
		return adaptedRelease{}, err
	}
	prepared, cases, err := a.prepare(ctx, everywhere)
	if err != nil {
		return adaptedRelease{}, err
	}
	result, err := adapt.Run(ctx, prepared, cases)
	if err != nil {
		return adaptedRelease{}, err
	}
	r := adaptedRelease{Name: spec.Name, Namespace: spec.Namespace, Workloads: append([]adapt.Decision{}, result.Workloads...), Fit: result.Rules}
	if r.Findings, err = a.prove(result, everywhere); err != nil {
		return r, err
	}

	if result.Template != "" {
		r.files = []newfiles.File{{Name: templateName, Content: []byte(result.Template)}}
	}
	var text []byte
	switch file := a.releases.file; {
	case file == nil:
		if len(prepared.Chart.Paths()) == 0 && !strings.HasPrefix(spec.Chart, "builtin:") { // Another version may have other keys.
			spec.Version = prepared.Chart.Version()
		}
		text, err = result.ReleaseFile(spec, a.dir)
		r.files = append(r.files, newfiles.File{Name: helmimport.FileName, Content: text, Private: adapt.MayHoldSecrets(spec)})
	case result.Template != "" || len(result.Rules) > 0:
		text, err = result.Lines(filepath.Dir(file.Path()), filepath.Join(a.dir, templateName))
		r.Lines = string(text)
	}
	for _, file := range r.files {
		r.Files = append(r.Files, filepath.Join(a.dir, file.Name))
	}
	return r, err
}

// onEveryProfile frees a release from its topology. The version and the APIs of a file of facts stay.
func onEveryProfile(spec release.Spec) (release.Spec, error) {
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

// prepare returns a release with its cases as check has them, which serve the CRDs of the releases that it needs.
func (a *adapter) prepare(ctx context.Context, spec release.Spec) (prepared *release.Prepared, cases []matrix.Case, err error) {
	var mutex sync.Mutex
	scope := scope{a.releases.file, []release.Spec{spec}}
	releases := matrix.Releases{All: scope.all(), Picked: scope.picked, Charts: &a.charts, Cases: a.cases}
	err = releases.Each(ctx, func(p *release.Prepared) func(matrix.Rendered) error {
		prepared = p
		return func(rendered matrix.Rendered) error {
			mutex.Lock()
			defer mutex.Unlock()
			cases = append(cases, rendered.Cases...)
			return nil
		}
	})
	slices.SortFunc(cases, func(a, b matrix.Case) int { return cmp.Compare(a.Name, b.Name) })
	return prepared, cases, err
}

// prove runs check on the result as it will be written, template and all.
func (a *adapter) prove(result *adapt.Result, spec release.Spec) ([]check.Line, error) {
	dir, err := os.MkdirTemp("", "topoform-adapt-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	template := newfiles.File{Name: adapt.TemplateName(spec), Content: []byte(result.Template)}
	if err := newfiles.Write(dir, template); err != nil {
		return nil, err
	}
	a.report, a.targets = check.Report{}, targets{}
	if err := a.environment(scope{a.releases.file, []release.Spec{result.Added(spec, filepath.Join(dir, template.Name))}}); err != nil {
		return nil, err
	}
	err = a.unusedValues()
	return a.report.Lines(topology.Profiles()), err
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
			fmt.Fprintf(w, "Add these lines to it, with the values before your own and the rules after:\n\n%s\n", r.Lines)
		case a.releases.file != nil:
			fmt.Fprintln(w, "There is nothing to add to it.")
		}
		if err := printProof(w, r); err != nil {
			return err
		}
	}
	return nil
}

func printProof(w io.Writer, r adaptedRelease) error {
	switch blocking := r.blocking(); {
	case len(blocking) > 0:
		return check.Print(w, blocking)
	case len(r.Findings) > 0:
		fmt.Fprintf(w, "No blocking finding on any profile, and %d advisory, which topoform check lists.\n", len(r.Findings))
	default:
		fmt.Fprintln(w, "No findings on any profile.")
	}
	return nil
}
