package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// inFiles makes a directory of these files the working directory.
func inFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func loadIn(t *testing.T, path, environment string) *File {
	t.Helper()
	whole, err := LoadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := whole.In(environment)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestReleasesAreMergedFromTheOutsideIn(t *testing.T) {
	inFiles(t, map[string]string{
		"site [1]/topoform.yaml": `
kubeContext: shared
include: [teams/*.yaml, "*.yaml"]
environments:
  edge:
  prod: {kubeContext: prod, values: {a: b}}
defaults:
  atomic: true
  timeout: 1m
  needs: [base]
  values: [all.yml]
  labels: {team: platform, tier: base}
  environments:
    prod: {timeout: 2m, version: 1.10, values: [prod.yml]}
releases:
  - {name: base, chart: ./base}`,
		"site [1]/teams/.#shop.yaml": "an editor's lock",
		"site [1]/teams/shop.yaml": `
defaults: {namespace: shop, chart: redis, labels: {team: shop}}
releases:
  - name: web
    chart: ./web
    atomic: false
    timeout: 3m
    needs: [cache]
    values: [web.yml]
    environments:
      prod: {set: [a=1], labels: {tier: app}}
  - {name: cache, repo: "https://charts.example", only: [prod]}`,
		"site [1]/teams/redis/Chart.yaml": "",
	})
	edge, prod := loadIn(t, "site [1]/topoform.yaml", "edge"), loadIn(t, "site [1]/topoform.yaml", "prod")
	web := prod.Releases[1]
	for _, c := range []struct{ got, want any }{
		{[]string{edge.KubeContext, prod.KubeContext}, []string{"shared", "prod"}},
		{[]int{len(edge.Releases), len(prod.Releases)}, []int{2, 3}},
		{[]time.Duration{edge.Releases[0].Timeout, prod.Releases[0].Timeout, web.Timeout}, []time.Duration{time.Minute, 2 * time.Minute, 3 * time.Minute}},
		{[]bool{prod.Releases[0].Atomic, web.Atomic}, []bool{true, false}},
		{[]string{web.Chart, web.Version, prod.Releases[2].Chart}, []string{"./site [1]/teams/web", "1.10", "redis"}},
		{Layers(web.Values).files(), []string{"site [1]/all.yml", "site [1]/prod.yml", "site [1]/teams/web.yml"}},
		{Layers(edge.Releases[1].Values).files(), []string{"site [1]/all.yml", "site [1]/teams/web.yml"}},
		{web.Labels, Labels{"team": "shop", "tier": "app"}},
		{edge.Releases[1].Labels, Labels{"team": "shop", "tier": "base"}},
		{len(prod.Releases[0].Needs), 0},
		{web.Needs, []string{"base", "cache"}},
		{edge.Releases[1].Needs, []string{"base"}},
		{web.In.Values, Layers{{Inline: map[string]any{"a": "b"}}}},
		{prod.Paths()[:2], []string{"site [1]/topoform.yaml", "site [1]/teams/shop.yaml"}},
	} {
		if diff := cmp.Diff(c.want, c.got, cmpopts.IgnoreFields(Layer{}, "Origin", "Node")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestNewKeysNameTheirMistakes(t *testing.T) {
	const start = "environments: {edge: {}, prod: {}}\nreleases:\n- name: a\n  chart: c\n"
	for content, want := range map[string]string{
		start + "  only: [prd]":                          `topoform.yaml:5: only: there is no environment "prd"; did you mean "prod"?`,
		start + "  only: prod":                           "topoform.yaml:5: only must be a list",
		start + "  environments: {prd: {}}":              `topoform.yaml:5: environments: there is no environment "prd"`,
		start + "  environments:\n    prod: {versin: 1}": `topoform.yaml:6: unknown key "versin"; did you mean "version"?`,
		start + "  environments:\n    prod: {name: b}":   "topoform.yaml:6: a release has one name",
		start + "  environments: {prod: {namespace: A}}": `topoform.yaml:3: in environment prod: "A" is not a namespace`,
		start + "  labels:\n    a: b\n    name: c":       `topoform.yaml:7: label "name": every release has that label already`,
		start + "  labels: {tier: a b}":                  `topoform.yaml:5: label "tier": a valid label must`,
		start + "defaults:\n  atomc: true":               `topoform.yaml:6: unknown key "atomc"; did you mean "atomic"?`,
		start + "defaults: [atomic]":                     "topoform.yaml:5: defaults must be a map",
		start + "defaults: {only: [stage]}":              `topoform.yaml:5: only: there is no environment "stage"; use one of edge, prod`,
		start + "include: [relases/*.yaml]":              `include "relases/*.yaml": no file matches`,
		start + "include: [context.yaml]":                "context.yaml:2: kubeContext belongs in the main file",
		start + "include: [empty.yaml]":                  "empty.yaml is included, but it is empty",
		start + "include: [again.yaml]":                  "again.yaml: environment Prod is defined already, in topoform.yaml",
		start + "include: [twice.yaml]":                  "in environment prod: release a is listed twice",
		start + "- {name: b, chart: c, needs: [aa]}":     `the needs of b: there is no release "aa"`,
		"environments:\n  prod: {fact: a}":               `topoform.yaml:2: unknown key "fact"; did you mean "facts"?`,
		"environments:\n  prod: {facts: cluster}":        "topoform.yaml:2: facts names a file or a profile",
		"environments:\n  prod: {values: a.yaml}":        "topoform.yaml:2: values must be a list",
		"environments: {../prod: {}}":                    `"../prod" is not a name for an environment`,
		"releases: [{name: a, chart: c, only: [prod]}]":  `there is no environment "prod"; the file has none`,
	} {
		inFiles(t, map[string]string{
			"topoform.yaml": content, "empty.yaml": "# Nothing.\n",
			"context.yaml": "releases: []\nkubeContext: a", "again.yaml": "environments: {Prod: {}}",
			"twice.yaml": "releases: [{name: a, chart: d, only: [prod]}]",
		})
		if _, err := LoadFile("topoform.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", content, err, want)
		}
	}
}

func TestSelection(t *testing.T) {
	file := loadIn(t, writeReleaseFile(t, `releases:
- {name: base, namespace: system, chart: c}
- {name: db, namespace: shop, chart: c, needs: [base], labels: {tier: data}}
- {name: web, namespace: shop, chart: c, needs: [db], labels: {tier: app}}
- {name: blog, namespace: blog, chart: c, labels: {tier: app}}`), "")
	for _, c := range []struct {
		selection Selection
		want      string
	}{
		{Selection{Selectors: []string{"tier=app,namespace!=blog"}}, "web"},
		{Selection{Selectors: []string{"tier=data", "name=blog"}}, "db blog"},
		{Selection{Selectors: []string{"tier!=app"}}, "base db"},
		{Selection{Names: []string{"db", "web"}, Selectors: []string{"tier=app"}}, "web"},
		{Selection{Names: []string{"web"}, IncludeNeeds: true}, "base db web"},
		{Selection{Selectors: []string{"tier=ap"}}, "no release matches tier=ap"},
		{Selection{Selectors: []string{""}}, `selector "": it is empty`},
	} {
		specs, err := file.Select(c.selection)
		var got []string
		for _, spec := range specs {
			got = append(got, spec.Name)
		}
		if err != nil {
			got = []string{strings.TrimPrefix(err.Error(), file.Path()+": ")}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gave %q, want %s", c.selection, got, c.want)
		}
	}
}

func TestPinnedTopologyKeepsTheVersionOfItsEnvironment(t *testing.T) {
	inFiles(t, map[string]string{
		"topoform.yaml": "environments: {old: {facts: old.yaml}}\nreleases: [{name: a, chart: c, topology: MultiZone}]",
		"old.yaml":      "{kubeVersion: v1.30.2, controlPlane: {mode: SingleReplica}, workers: {mode: SingleReplica}, apiVersions: [v1]}",
	})
	env, err := loadIn(t, "topoform.yaml", "old").Releases[0].Offline()
	if err != nil {
		t.Fatal(err)
	}
	if facts := env.Facts; env.KubeVersion != "v1.30.2" || len(facts.Workers.Zones) != 3 || facts.TrafficDistribution != "" || !env.Live {
		t.Errorf("got %+v, want three zones on 1.30, which has no trafficDistribution", facts)
	}
}
