package render

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/topoform/topoform/manifest"
)

const (
	chartFile    = "Chart.yaml"
	valuesFile   = "values.yaml"
	topologyFile = "topology.yaml.gotmpl"
)

type files = map[string]string

func writeFiles(tb testing.TB, content files) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		must(tb, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func chartYAML(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

// writeChart adds a Chart.yaml if there is none.
func writeChart(tb testing.TB, content files) string {
	tb.Helper()
	if content[chartFile] == "" {
		content[chartFile] = chartYAML("demo")
	}
	return writeFiles(tb, content)
}

func loadChart(tb testing.TB, content files) *Chart {
	tb.Helper()
	c, err := Load(tb.Context(), Source{Chart: writeChart(tb, content)})
	must(tb, err)
	return c
}

// oneTemplate loads a chart whose only template is templates/t.yaml.
func oneTemplate(tb testing.TB, text string) *Chart {
	tb.Helper()
	return loadChart(tb, files{"templates/t.yaml": text})
}

func set(tb testing.TB, assignments ...string) *Values {
	tb.Helper()
	values, err := ReadValues(ValueSources{Set: assignments})
	must(tb, err)
	return values
}

func valuesFrom(tb testing.TB, name, text string) *Values {
	tb.Helper()
	values, err := ReadValues(ValueSources{Layers: []Layer{{File: filepath.Join(writeFiles(tb, files{name: text}), name)}}})
	must(tb, err)
	return values
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func mustRender(tb testing.TB, in Input) *Output {
	tb.Helper()
	in.Name = "app"
	out, err := Render(tb.Context(), in)
	must(tb, err)
	return out
}

func printed(tb testing.TB, out *Output) string {
	tb.Helper()
	var text strings.Builder
	must(tb, out.Write(&text, PrintOptions{}))
	return text.String()
}

func wantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			tb.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

// secret returns a template of a Secret with these lines of stringData.
func secret(name string, lines ...string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: " + name + "\nstringData:\n  " + strings.Join(lines, "\n  ") + "\n"
}

// reference is what lookup is given.
type reference struct{ apiVersion, kind, namespace, name string }

// installation stands for a release: the objects that were last rendered, and what its record holds.
type installation struct {
	testing.TB

	objects   map[reference]map[string]any
	generated Generated
	out       *Output
}

func newInstallation(tb testing.TB) *installation {
	return &installation{TB: tb, objects: map[reference]map[string]any{}}
}

func (i *installation) store(objects []*manifest.Object) {
	for _, object := range objects {
		ref := reference{object.GetAPIVersion(), object.GetKind(), "", object.GetName()}
		i.objects[ref] = object.AsStored().Object
	}
}

func (i *installation) lookup(_ context.Context, apiVersion, kind, _, name string) (map[string]any, error) {
	return i.objects[reference{apiVersion, kind, "", name}], nil
}

// try renders as apply does, and stores the result unless it fails.
func (i *installation) try(in Input) (err error) {
	in.Name, in.Lookup, in.Generated, in.LiveValues = "app", i.lookup, i.generated, max(in.LiveValues, Upgrading)
	in.KubeVersion, in.Release.Upgrade = testKubeVersion, len(i.objects) > 0
	i.out, err = Render(i.Context(), in)
	if err != nil {
		return err
	}
	i.store(i.rendered())
	record, err := json.Marshal(i.out.Generated)
	must(i, err)
	return json.Unmarshal(record, &i.generated)
}

func (i *installation) apply(in Input) {
	i.Helper()
	must(i, i.try(in))
}

// rollBackTo restores an earlier revision as a rollback does, for a chart that looks nothing up.
func (i *installation) rollBackTo(earlier Rendered) {
	i.Helper()
	restored, err := Rendered{Objects: i.rendered(), Generated: i.generated, Namespace: "default"}.RollBackTo(i.Context(), earlier, nil)
	must(i, err)
	i.store(restored.Objects)
	i.generated = restored.Generated
}

// installWithHelm stores what Helm's own functions draw.
func (i *installation) installWithHelm(chartPath string) {
	i.Helper()
	text, err := helmTemplate(chartPath, "")
	must(i, err)
	objects, err := manifest.Parse("helm", []byte(text))
	must(i, err)
	i.store(objects)
}

// rendered returns the objects of the last render.
func (i *installation) rendered() []*manifest.Object {
	objects, err := i.out.Objects()
	must(i, err)
	return objects
}

// secrets returns every Secret's data as "name/key".
func (i *installation) secrets() map[string]string {
	values := map[string]string{}
	for ref, content := range i.objects {
		data, _ := content["data"].(map[string]any)
		for key, encoded := range data {
			if value, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded)); ref.kind == "Secret" {
				values[ref.name+"/"+key] = string(value)
			}
		}
	}
	return values
}
