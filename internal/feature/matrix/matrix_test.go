package matrix_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/base/files"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

const environmentCount = 24

// inEnvironments puts releases into environments that each have their own name, domain and list of APIs. They have two
// tiers, two topologies and two versions between them, and every third serves monitoring.example.com.
func inEnvironments(specs ...release.Spec) []matrix.Environment {
	environments := make([]matrix.Environment, environmentCount)
	for i := range environments {
		for _, spec := range specs {
			spec.Namespace = "default"
			spec.In = release.Environment{
				Name:   fmt.Sprintf("cluster-%02d", i),
				Facts:  []string{"SingleReplica", "HighlyAvailable"}[i%2],
				Values: release.Layers{{Inline: map[string]any{"index": i, "tier": fmt.Sprint("tier-", i/12)}}},
			}
			environments[i].All = append(environments[i].All, spec)
		}
		environments[i].Selected = environments[i].All
	}
	return environments
}

func oneCase(spec release.Spec) ([]matrix.Case, error) {
	index := spec.In.Values[0].Inline["index"].(int)
	spec.KubeVersion = []string{"1.33", "1.34"}[index/2%2]
	spec.APIVersions = []string{fmt.Sprintf("team-%d.example.com/v1", index)}
	if index%3 == 0 {
		spec.APIVersions = append(spec.APIVersions, "monitoring.example.com/v1")
	}
	env, err := spec.Offline()
	return []matrix.Case{{Name: spec.In.Name, Environment: env}}, err
}

func caseForEach(profiles ...string) func(release.Spec) ([]matrix.Case, error) {
	return func(spec release.Spec) (cases []matrix.Case, err error) {
		for _, profile := range profiles {
			spec.Topology = profile
			env, err := spec.Offline()
			if err != nil {
				return nil, err
			}
			cases = append(cases, matrix.Case{Name: profile, Environment: env})
		}
		return cases, nil
	}
}

// writeChart returns a release whose chart has one ConfigMap with the given data.
func writeChart(t *testing.T, name, data, computedValues string) release.Spec {
	t.Helper()
	dir := t.TempDir()
	for path, content := range map[string]string{
		"chart/Chart.yaml":         "{apiVersion: v2, name: chart, version: 1.0.0}",
		"chart/templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: map}\ndata: {value: \"" + data + "\"}",
		"values.yaml.gotmpl":       computedValues,
	} {
		if err := files.Write(filepath.Join(dir, path), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return release.Spec{Name: name, Chart: filepath.Join(dir, "chart"), Values: []release.Layer{{File: filepath.Join(dir, "values.yaml.gotmpl")}}}
}

// countRenders compares each case with a render of its own, and returns how many renders the matrix has made.
func countRenders(t *testing.T, m matrix.Matrix) int {
	t.Helper()
	var mutex sync.Mutex
	outputs := map[*render.Output]bool{}
	visits := 0
	err := m.Each(t.Context(), func() matrix.Visitor {
		return func(r *matrix.Release) error {
			mutex.Lock()
			defer mutex.Unlock()
			visits++
			for _, shared := range r.Renders {
				outputs[shared.Output] = true
				for _, c := range shared.Cases {
					alone, err := matrix.Render(t.Context(), r.Prepared, c)
					if d := cmp.Diff(alone.Objects, shared.Objects); d != "" || err != nil {
						t.Errorf("%s: %v %s", c.Name, err, d)
					}
				}
			}
			return nil
		}
	})
	if err != nil || visits != len(m.Environments) {
		t.Fatalf("%d visits for %d environments: %v", visits, len(m.Environments), err)
	}
	return len(outputs)
}

func TestEnvironmentsShareARenderOnlyIfItIsTheSame(t *testing.T) {
	const versions = 2
	manifests := t.TempDir()
	template := "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Environment.Name }} }}"
	if err := os.WriteFile(filepath.Join(manifests, "map.yaml.gotmpl"), []byte(template), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		spec    release.Spec
		renders int
	}{
		"nothing":          {writeChart(t, "a", "constant", ""), versions},
		"the version":      {writeChart(t, "a", "{{ .Capabilities.KubeVersion }}", ""), versions},
		"the topology":     {writeChart(t, "a", "{{ .Values.a }}", "a: {{ .Topology.workers.replicas }}"), 2 * versions},
		"the tier":         {writeChart(t, "a", "{{ .Values.a }}", "a: {{ .Environment.Values.tier }}"), 2 * versions},
		"the name":         {writeChart(t, "a", "{{ .Values.a }}", "a: {{ .Environment.Name }}"), environmentCount},
		"one API":          {writeChart(t, "a", "{{ .Capabilities.APIVersions.Has `monitoring.example.com/v1` }}", ""), 2 * versions},
		"the list of APIs": {writeChart(t, "a", "{{ last .Capabilities.APIVersions }}", ""), environmentCount},
		"plain manifests":  {release.Spec{Name: "a", Chart: manifests}, environmentCount},
	} {
		t.Run("the chart reads "+name, func(t *testing.T) {
			if got := countRenders(t, matrix.Matrix{Environments: inEnvironments(test.spec), Cases: oneCase}); got != test.renders {
				t.Errorf("got %d renders, want %d", got, test.renders)
			}
		})
	}
}

// The first case of each environment has a render of its own, so those that share the second do not follow each other.
func TestEnvironmentsShareARenderHoweverFarApartTheyAre(t *testing.T) {
	const regions = 8
	cases := caseForEach("SingleReplica", "HighlyAvailable")
	values := "a: {{ if eq (int .Topology.workers.replicas) 1 }}{{ .Environment.Name }}{{ else }}{{ mod .Environment.Values.index %d }}{{ end }}"
	environments := inEnvironments(writeChart(t, "a", "{{ .Values.a }}", fmt.Sprintf(values, regions)))
	if got, want := countRenders(t, matrix.Matrix{Environments: environments, Cases: cases}), environmentCount+regions; got != want {
		t.Errorf("got %d renders, want %d", got, want)
	}
}

func TestProfilesShareARenderOnlyIfItIsTheSame(t *testing.T) {
	const example = "../../../examples/golden/"
	manifests := t.TempDir()
	template := `{apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {mode: {{ .PathValue "Topology.workers.mode" }} }}`
	if err := os.WriteFile(filepath.Join(manifests, "map.yaml.gotmpl"), []byte(template), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		spec   release.Spec
		shares bool
	}{
		"computed":  {release.Spec{Name: "a", Chart: example + "chart", Values: []release.Layer{{File: example + "values.yaml.gotmpl"}}}, true},
		"manifests": {release.Spec{Name: "a", Chart: manifests}, false},
		"fitted":    {release.Spec{Name: "a", Chart: "builtin:service", Fit: []fit.Rule{{Target: "Deployment/*", With: []fit.Adjustment{fit.Replicas}, Pool: fit.ControlPlane}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			specs := []release.Spec{test.spec}
			renders := countRenders(t, matrix.Matrix{Environments: []matrix.Environment{{All: specs, Selected: specs}}, Cases: caseForEach(topology.Profiles()...)})
			if shares := renders < len(topology.Profiles()); shares != test.shares {
				t.Errorf("got %d renders", renders)
			}
		})
	}
}

func TestAReleaseSeesTheCRDsOfItsDependenciesInEachEnvironment(t *testing.T) {
	definitions := writeChart(t, "definitions", "", "")
	crd := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: planets.example.com}, " +
		"spec: {group: example.com, names: {kind: Planet}, versions: [{name: v1, served: true}]}}"
	if err := files.Write(filepath.Join(definitions.Chart, "crds", "planets.yaml"), []byte(crd)); err != nil {
		t.Fatal(err)
	}
	environments := inEnvironments(writeChart(t, "user", "{{ .Capabilities.APIVersions.Has `example.com/v1` }}", ""), definitions)
	// The dependency points one way in the even environments, and the other way in the odd ones.
	for i, e := range environments {
		e.All[i%2].Needs = []string{e.All[1-i%2].Name}
		environments[i].Selected = e.All[:1]
	}
	got := make([]string, len(environments))
	err := matrix.Matrix{Environments: environments, Cases: oneCase}.Each(t.Context(), func() matrix.Visitor {
		return func(r *matrix.Release) error {
			got[r.Environment] = r.Renders[0].Objects[0].Text("data", "value")
			return nil
		}
	})
	if want := strings.Repeat("true false ", environmentCount/2); err != nil || strings.Join(got, " ")+" " != want {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestTheErrorIsThatOfTheFirstEnvironment(t *testing.T) {
	failFrom := func(name string, index int) release.Spec {
		return writeChart(t, name, "{{ if .Values.fails }}{{ fail `no` }}{{ end }}", fmt.Sprintf("fails: {{ ge (int .Environment.Values.index) %d }}", index))
	}
	m := matrix.Matrix{Environments: inEnvironments(failFrom("a", 9), failFrom("b", 5), failFrom("c", 5)), Cases: oneCase}
	err := m.Each(t.Context(), func() matrix.Visitor { return func(*matrix.Release) error { return nil } })
	if err == nil || !strings.HasPrefix(err.Error(), "release b on cluster-05: ") {
		t.Errorf("got %v", err)
	}
}
