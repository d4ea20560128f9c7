package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
)

func changed(path string, before, after any) diff.Field {
	return diff.Field{Path: path, Change: diff.Changed, Before: before, After: after}
}

func id(kind string, number int) manifest.ID {
	return manifest.ID{Kind: kind, Namespace: "shop", Name: fmt.Sprint("n", number)}
}

func text(t *testing.T, report diff.Report, style diff.Style) string {
	t.Helper()
	var out strings.Builder
	if err := report.Print(&out, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEffectsComeFirstAndWhatRepeatsIsShownOnce(t *testing.T) {
	version := changed("metadata.labels.version", "v1", "v2")
	var report diff.Report
	var entries []diff.Entry
	for i := range 9 {
		entries = append(entries, diff.Entry{Action: "change", Object: id("Service", i), Fields: []diff.Field{version}})
	}
	for i := range 3 {
		fields := []diff.Field{version, changed("spec.image", "a", "b")}
		if i > 0 {
			fields = append(fields, changed("spec.replicas", int64(1), int64(2)))
		}
		entries = append(entries, diff.Entry{Action: "change", Object: id("Deployment", i), Fields: fields})
		report.Effects = append(report.Effects, diff.Effect{Effect: effect.Effect{Name: effect.Restarts, Object: id("Deployment", i), Message: "why"}})
	}
	entries = append(entries, diff.Entry{Action: "change", Object: id("Role", 0), Note: "adopted", Fields: []diff.Field{version}})
	report.Effects = append(report.Effects, diff.Effect{Effect: effect.Effect{Name: effect.Outage, Object: id("Deployment", 0), Message: "how", Fix: "this"}})
	report.Sections, report.Footer = []diff.Section{{Entries: entries}}, []string{diff.Summary(entries)}

	if d := cmp.Diff(`outage: Deployment/n0 in shop: how
    fix: this
restarts: Deployment/n0, Deployment/n1, Deployment/n2 in shop: why

~ change Deployment/n1 in shop
    ~ spec.replicas: 1 → 2
~ change Deployment/n2 in shop
    ~ spec.replicas: 1 → 2
~ change Role/n0 in shop (adopted)
    ~ metadata.labels.version: v1 → v2
~ change 12 objects in shop
    ~ metadata.labels.version: v1 → v2
      in: 9 Service (n0, n1, n2, …), 3 Deployment (n0, n1, n2)
~ change 3 objects in shop
    ~ spec.image: a → b
      in: Deployment/n0, Deployment/n1, Deployment/n2
13 to change.
`, text(t, report, diff.Plain)); d != "" {
		t.Error(d)
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	for name, test := range map[string]struct {
		objects int
		value   string
		keeps   string
	}{
		"long values":  {100, strings.Repeat("a line of a new file\n", 2000), "! spec.image: a → b"},
		"a long line":  {40, strings.Repeat("é", 100_000), "! spec.image: a → b"},
		"many objects": {5000, "x", "more.\n"},
	} {
		report := diff.Report{Footer: []string{"The summary."}}
		entries := []diff.Entry{{Action: "change", Object: id("Deployment", 0), Fields: []diff.Field{changed("spec.image", "a", "b")}}}
		for i := range test.objects {
			entries = append(entries, diff.Entry{Action: "create", Object: id("ConfigMap", i), Fields: []diff.Field{{Path: "data.f", Change: diff.Added, After: test.value}}})
			report.Effects = append(report.Effects, diff.Effect{Effect: effect.Effect{Name: effect.Restarts, Object: id("Deployment", i), Message: fmt.Sprint(i)}})
			report.Files = append(report.Files, diff.File{State: "stale", Path: fmt.Sprint(i)})
		}
		report.Effects = append(report.Effects, diff.Effect{Effect: effect.Effect{Name: effect.Outage, Object: id("Deployment", 0), Message: "<gone>"}})
		report.Sections = []diff.Section{{Entries: append(entries, diff.Entry{Action: "prune", Object: id("Service", 0)})}}

		got := text(t, report, diff.Markdown)
		if len(got) > 65536 || strings.Count(got, "<details") != strings.Count(got, "</details>") {
			t.Errorf("%s: %d bytes, or a block is cut in two", name, len(got))
		}
		for _, want := range []string{"<b>outage</b> <code>Deployment/n0</code> in shop: &lt;gone&gt;", "<b>prune</b>", "cut to fit", "The summary.", test.keeps} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %q is missing", name, want)
			}
		}
	}
}

func TestANewCRDIsShownWithoutItsSchema(t *testing.T) {
	crd := object(t, "CustomResourceDefinition", "spec: {scope: Cluster, versions: [{name: v1, schema: {openAPIV3Schema: {properties: {a: {properties: {b: {}}}}}}}]}")
	entries := diff.Objects(nil, crd, nil)
	if got := printed(t, entries, diff.Plain); !strings.Contains(got, "(2 fields, left out here)") || !strings.Contains(got, "Cluster") || strings.Contains(got, "properties") {
		t.Errorf("got %s", got)
	}
	if !strings.Contains(fmt.Sprint(entries), "properties") {
		t.Error("the entry itself has lost the schema")
	}
}
