package release

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// renders reports whether a diff has to render the chart.
func (f *fixture) renders(set ...string) bool {
	f.Helper()
	run, err := f.runner.startRun(f.Context(), f.spec.Namespace, f.spec.Name, false)
	f.must(err)
	proposed, err := run.newProposer(f.prepare(set...), ApplyOptions{}, true).propose(f.Context())
	f.must(err)
	return proposed.rendered.output != nil
}

func (f *fixture) removeGadgets() {
	f.Helper()
	f.must(f.cluster.Client.Dynamic.Resource(crdResource).Delete(f.Context(), "gadgets."+f.ownGroup(), metav1.DeleteOptions{}))
	testcluster.Eventually(f, func() error {
		api, err := f.cluster.Client.Discover(f.Context())
		if err == nil && slices.Contains(api.Versions(), f.ownGroup()+"/v1/Gadget") {
			return errors.New("gadgets are still served")
		}
		return err
	})
}

// asIfByAnotherBuild makes the record look as if another topoform had written it.
func (f *fixture) asIfByAnotherBuild() {
	f.Helper()
	f.must(f.runner.updateRecord(f.Context(), f.spec.Namespace, f.spec.Name, func(stored record) record {
		stored.Inputs.Digest = "another build"
		return stored
	}))
}

const hasGadgets = `{{ .Capabilities.APIVersions.Has (print .Release.Namespace ".example.com/v1/Gadget") }}`

func TestUnchangedInputsSkipTheRender(t *testing.T) {
	f := newFixture(t, login(lookedUp), configMap("copy", "{{ len (lookup `v1` `ConfigMap` .Release.Namespace `other`) }}"))
	f.apply()
	equal(f, "renders after an install", f.renders(), false)

	f.createByHand(configMap("other", ""))
	f.apply()
	equal(f, "what the lookup saw", f.configMap("copy").Data["value"], "4")
}

func TestAnUnrelatedCRDCausesNoRender(t *testing.T) {
	f := newFixture(t, settings, configMap("asks", "{{ .Capabilities.APIVersions.Has `policy/v1` }}"))
	f.spec.Topology = "HighlyAvailable"
	f.file("topology.yaml.gotmpl", "value: {{ .Topology.workers.replicas }}")
	f.apply()
	f.defineGadgets("")
	equal(f, "renders after the CRD has arrived", f.renders(), false)
	f.removeGadgets()
	equal(f, "renders after the CRD has left", f.renders(), false)
	f.quiet()
}

func TestACRDThatTheChartReadsChangesTheRelease(t *testing.T) {
	const gadgets = `(print $.Release.Namespace ".example.com/v1/Gadget")`
	for name, test := range map[string]struct{ template, computed string }{
		"asked":       {template: hasGadgets},
		"ranged over": {template: "{{ $has := false }}{{ range .Capabilities.APIVersions }}{{ $has = or $has (eq . " + gadgets + ") }}{{ end }}{{ $has }}"},
		"in facts":    {template: "{{ .Values.value }}", computed: "value: {{ has " + gadgets + " .Topology.apiVersions }}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  value: '"+test.template+"'")
			f.runner.CacheDir = t.TempDir()
			f.file("topology.yaml.gotmpl", test.computed)
			wantAfterApply := func(want string) {
				f.apply()
				equal(f, "the chart sees gadgets", f.configMap("settings").Data["value"], want)
				f.asIfByAnotherBuild()
				f.quiet()
			}
			wantAfterApply("false")
			f.defineGadgets("")
			wantAfterApply("true")
			f.removeGadgets()
			wantAfterApply("false")
		})
	}
}

func TestAChartsOwnCRDCausesNoSecondRender(t *testing.T) {
	f := newFixture(t, gadgetWith("name: one", ""), `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: "gadgets.{{ .Release.Namespace }}.example.com"}
spec: {group: "{{ .Release.Namespace }}.example.com", scope: Namespaced, names: {kind: Gadget, plural: gadgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`)
	f.apply()
	f.clientOf("Gadget")
	equal(f, "renders", f.renders(), false)
}

func TestAHookWhoseKindHasLeftIsRefused(t *testing.T) {
	f := newFixture(t, settings, gadgetWith("name: last, annotations: {helm.sh/hook: pre-delete}", ""))
	f.defineGadgets("")
	f.apply()
	f.removeGadgets()
	_, err := f.try()
	f.wantError(err, "does not serve Gadget")
}

func TestANoOpIsRememberedLocally(t *testing.T) {
	f := newFixture(t, settings, login(lookedUp))
	f.apply("value=a")
	f.asIfByAnotherBuild()
	f.quiet("value=a")
	equal(f, "renders with no cache", f.renders("value=a"), true)

	f.runner.CacheDir = t.TempDir()
	f.quiet("value=a")
	equal(f, "renders with a cache", f.renders("value=a"), false)
	f.defineGadgets("")
	equal(f, "renders after an unrelated CRD", f.renders("value=a"), false)

	f.chart("{{/* A comment. */}}", settings, login(lookedUp))
	equal(f, "renders an edited chart", f.renders("value=a"), true)
	equal(f, "renders it again", f.renders("value=a"), false)

	f.mergeInto("ConfigMap/settings", "data: {value: drift}")
	f.wantDone(f.apply("value=a"), "change ConfigMap/settings")
	f.wantDone(f.apply("value=b"), "change ConfigMap/settings")
	f.wantDone(f.apply("value=a"), "change ConfigMap/settings")

	f.runner.CacheDir = filepath.Join(f.spec.Chart, "Chart.yaml") // A file, so nothing can be written below it.
	f.asIfByAnotherBuild()
	f.quiet("value=a")
}

// Each of these edits changes no object at first, but skipping later renders would miss something.
func TestANoOpWithNewInputsIsNotRemembered(t *testing.T) {
	for name, test := range map[string]struct {
		template string
		change   func(*fixture)
	}{
		"a new API": {
			`{{ if .Capabilities.APIVersions.Has (print .Release.Namespace ".example.com/v1") }}`,
			func(f *fixture) { f.defineGadgets("") },
		},
		"a new lookup": {
			`{{ if lookup "v1" "ConfigMap" .Release.Namespace "other" }}`,
			func(f *fixture) { f.createByHand(configMap("other", "")) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, settings)
			f.runner.CacheDir = t.TempDir()
			f.apply()
			f.chart(settings, test.template+"\n"+configMap("extra", "")+"\n{{ end }}")
			f.quiet()
			test.change(f)
			f.wantDone(f.apply(), "create ConfigMap/extra")
		})
	}
	t.Run("a new warning", func(t *testing.T) {
		f := newFixture(t, settings)
		f.runner.CacheDir = t.TempDir()
		f.apply()
		f.apply("typo=a")
		f.apply("typo=a")
		equal(f, "warnings", f.count("nothing reads typo"), 2)
	})
}

func TestTheNoOpCacheKeepsItsNewestEntries(t *testing.T) {
	cache := noOpCache(t.TempDir())
	for i := range 5 {
		key, written := fmt.Sprint(i), time.Now().Add(time.Duration(i-5)*time.Hour)
		cache.add(key)
		if err := os.Chtimes(filepath.Join(string(cache), key), written, written); err != nil {
			t.Fatal(err)
		}
	}
	cache.trim(4)
	for i := range 5 {
		if got, want := cache.contains(fmt.Sprint(i)), i >= 3; got != want {
			t.Errorf("contains(%d) = %t, want %t", i, got, want)
		}
	}
}
