package golden_test

import (
	"os"
	"strings"
	"testing"

	"github.com/topoform/topoform/golden"
)

const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crates.example.com},
  spec: {scope: Namespaced, versions: [{name: v1, served: true, storage: true}]}}`

func addCRD(t *testing.T) {
	t.Helper()
	if err := os.Mkdir("chart/crds", 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, "chart/crds/crate.yaml", crd)
}

// run returns the report as it is printed.
func run(t *testing.T, options golden.Options) string {
	t.Helper()
	var text strings.Builder
	report, err := golden.Run(t.Context(), "topoform.yaml", options)
	if err == nil {
		err = report.Print(&text, golden.Plain)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func expectStart(t *testing.T, want string) {
	t.Helper()
	if got := run(t, golden.Options{}); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant it to start with\n%s", got, want)
	}
}

func TestOlderFilesMatchWithoutCRDsUntilTheirUpdate(t *testing.T) {
	project(t)
	for path := range files(t) {
		replace(t, path, "format 2", "format 1")
	}
	addCRD(t)
	expect(t, golden.Options{}, "crds/ was not compared in 4 of the files, which are older than that. The next --update adds it.\n"+allMatch)

	run(t, update)
	expect(t, golden.Options{}, allMatch)
	replace(t, single, "# topoform golden", "#")
	expect(t, golden.Options{}, allMatch)

	replace(t, "chart/crds/crate.yaml", "name: v1", "name: v2")
	expectStart(t, "upgrade-refused: CustomResourceDefinition/crates.example.com (shop: all 4 cases): version v1 goes")
}

func TestAChartsFirstCRDIsADifferenceUnlessItIsSkipped(t *testing.T) {
	project(t)
	addCRD(t)
	expectStart(t, "+ add CustomResourceDefinition/crates.example.com (shop: all 4 cases)")
	replace(t, "topoform.yaml", "name: shop", "skipCRDs: true\n    name: shop")
	expect(t, golden.Options{}, allMatch)
}

func TestAnOutageIsToldForTheCasesThatHaveIt(t *testing.T) {
	project(t)
	write(t, "chart/templates/db.yaml", `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  spec: {replicas: {{ .Values.replicas }}, template: {spec: {containers: [{name: db, image: "db:1"}]}}}}`)
	run(t, update)
	replace(t, "chart/templates/db.yaml", "db:1", "db:2")
	expectStart(t, "outage: StatefulSet/db (shop: SingleReplica-1.30, SingleReplica-1.34): no pod is ready while it restarts: "+
		"it has 1 replica, and a StatefulSet stops a pod before it starts the new one\n"+
		"restarts: StatefulSet/db (shop: all 4 cases): its pod template changes: image of db\n")

	replace(t, "topoform.yaml", "name: shop", "waive: [{target: StatefulSet/db, rules: [outage]}]\n    name: shop")
	expectStart(t, "restarts: ")
}
