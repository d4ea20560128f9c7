package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/topoform/topoform/render"
)

func writeReleaseFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "topoform.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadFileResolvesPathsAndKeepsSpellings(t *testing.T) {
	file, err := LoadFile("testdata/every-key.yaml")
	if err != nil {
		t.Fatal(err)
	}
	db, web := file.Releases[0], file.Releases[1]
	for _, c := range []struct{ got, want any }{
		{db.Chart, "postgresql"},
		{db.Version, "1.10"},
		{[]string{db.CAFile, db.CertFile, db.KeyFile}, []string{"testdata/ca.pem", "/etc/client.pem", "./client.key"}},
		{db.Topology, "highlyavailable"},
		{db.Helm, render.Helm3},
		{db.Deadline(), 5 * time.Minute},
		{web.Chart, "./testdata/web"},
		{web.Topology, "testdata/facts.yaml"},
		{web.Helm, render.Helm4},
		{web.Values, []Layer{{File: "testdata/base.yaml"}, {Inline: map[string]any{"debug": true}}}},
		{web.SetFile, []string{`d=testdata/a\,b.txt`}},
		{web.PostRenderer, "./testdata/kustomize.sh"},
		{web.Deadline(), 10 * time.Minute},
		{web.Waits(), true},
		{file.Golden.Dir, "testdata/golden"},
		{file.Golden.Topologies, []string{"SingleReplica", "testdata/facts.yaml"}},
		{file.Golden.KubeVersions, []string{"1.30", "1.34"}},
		{file.Golden.Lookup, []string{"testdata/live.yaml"}},
	} {
		if diff := cmp.Diff(c.want, c.got, cmpopts.IgnoreFields(Layer{}, "Origin", "Node")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestLoadFileNamesTheMistake(t *testing.T) {
	for content, want := range map[string]string{
		"# nothing yet\n":                                                              "there are no releases",
		"releases:\n- name: a\n  chrat: b":                                             `topoform.yaml:3: unknown key "chrat"; did you mean "chart"?`,
		"releases:\n- name: a":                                                         "topoform.yaml:2: release a needs a chart",
		"releases:\n- {name: a_b, chart: c}":                                           `topoform.yaml:2: "a_b" is not a release name`,
		"releases:\n- name: a\n  timeout: 300":                                         "topoform.yaml:3: timeout must be a duration with its unit",
		"releases:\n- name: a\n  values: a.yaml":                                       "topoform.yaml:3: values must be a list",
		"releases:\n- name: a\n  recreate:\n  - Job":                                   `topoform.yaml:4: target "Job" must be Kind/name`,
		"releases: [{name: a, chart: c, patches: [{patch: {a: b}}]}]":                  `target "" must be Kind/name`,
		"releases: [{name: a, chart: c}, {name: a, chart: d}]":                         "release a is listed twice",
		"releases: [{name: etcd, chart: c}, {name: a, chart: c, needs: [ectd]}]":       `the needs of a: there is no release "ectd"; did you mean "etcd"?`,
		"releases: [{name: a, chart: c, needs: [b]}, {name: b, chart: c, needs: [a]}]": "a needs b needs a",
	} {
		if _, err := LoadFile(writeReleaseFile(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", content, err, want)
		}
	}
}

func TestLoadFileGivesTheLineOfABadExpression(t *testing.T) {
	const start = `x-shared: &shared
  failed: status.phase = 'Failed'
releases:
- name: a
  chart: c
  healthCheckExprs:
  - apiVersion: example.com/v1
    kind: Widget
`
	for rest, want := range map[string]string{
		"    inProgress: status.busy\n    current: size(status.ready)":               "topoform.yaml:10: the current expression of Widget: its result is of type int",
		"    current: |\n      status.up &&\n      status.zones.al(z, z.up)":         "topoform.yaml:9: the current expression of Widget: at 2:16: undeclared reference to 'al'",
		"    current: status.up\n    <<: *shared":                                    "topoform.yaml:2: the failed expression of Widget: at 1:14: Syntax error",
		"    failed: status.down":                                                    "topoform.yaml:7: the health check of Widget needs current",
		"    current: a\n  - {apiVersion: example.com/v2, kind: Widget, current: b}": "topoform.yaml:4: Widget.example.com has two health checks",
	} {
		if _, err := LoadFile(writeReleaseFile(t, start+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", rest, err, want)
		}
	}
}

func TestTestImpliesWaiting(t *testing.T) {
	if spec := (Spec{Wait: new(false), Test: true}); !spec.Waits() {
		t.Error("tests would run before the release is healthy")
	}
}

func TestSelectAcrossNamespaces(t *testing.T) {
	file, err := LoadFile(writeReleaseFile(t, `releases:
- {name: db, chart: c}
- {name: db, namespace: shop, chart: c}
- {name: web, namespace: shop, chart: c, needs: [db]}`))
	if err != nil {
		t.Fatal(err)
	}
	if err := file.DefaultNamespace("blog"); err != nil {
		t.Fatal(err)
	}
	all := file.Releases
	if specs, err := file.Select(Selection{Names: []string{"web", "blog/db", "web"}}); err != nil || !cmp.Equal(specs, []Spec{all[0], all[2]}) {
		t.Errorf("selected %v, %v", specs, err)
	}
	if needed := all[2].Needed(all); !cmp.Equal(needed, all[1:2]) {
		t.Errorf("web needs %v, want the db beside it", needed)
	}
	if _, err := file.Select(Selection{Names: []string{"db"}}); err == nil || !strings.Contains(err.Error(), "write one as blog/db") {
		t.Errorf("an ambiguous name gave %v", err)
	}
	all[0].Namespace = ""
	if err := file.DefaultNamespace("shop"); err == nil {
		t.Error("two releases of one name were put in one namespace")
	}
}
