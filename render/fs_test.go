package render

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	gocmp "github.com/google/go-cmp/cmp"
)

func inMemory(content files) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range content {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func dependingOn(directory string) string {
	return chartYAML("demo") + "dependencies: [{name: sub, version: 1.0.0, repository: 'file://" + directory + "'}]"
}

func TestLoadFS(t *testing.T) {
	archive := pack(t, files{chartFile: chartYAML("sub"), "templates/t.yaml": "from: archive"})
	ignoring := files{
		chartFile: chartYAML("demo"), ".helmignore": ".*\n*.bak\nprivate/", "kept": "", "a.bak": "", "private/key": "",
		"templates/t.yaml": "files: {{ range $name, $_ := .Files }}{{ $name }};{{ end }}", "templates/t.bak": "{{ broken",
	}
	for name, c := range map[string]struct {
		content     files
		chart, want string
	}{
		".helmignore":   {ignoring, ".", "files: kept;\n"},
		"an archive":    {files{"in/sub.tgz": archive}, "./in/sub.tgz", "sub/templates/t.yaml\nfrom: archive"},
		"a subchart's":  {files{"a/Chart.yaml": chartYAML("demo"), "a/charts/sub.tgz": archive}, "a/", "demo/charts/sub/templates/t.yaml\nfrom: archive"},
		"file:// above": {files{"a/Chart.yaml": dependingOn("../b"), "b/Chart.yaml": chartYAML("sub"), "b/templates/t.yaml": "from: b"}, "a", "demo/charts/sub/templates/t.yaml\nfrom: b"},
	} {
		t.Run(name, func(t *testing.T) {
			chart, err := LoadFS(t.Context(), inMemory(c.content), Source{Chart: c.chart})
			must(t, err)
			got := printed(t, mustRender(t, Input{Chart: chart}))
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLoadFSReadsNothingOutside(t *testing.T) {
	host := writeFiles(t, files{"b/Chart.yaml": chartYAML("sub"), "cwd/Chart.yaml": dependingOn("../b")})
	t.Chdir(filepath.Join(host, "cwd"))
	_, err := Load(t.Context(), Source{Chart: "."})
	must(t, err)

	for _, directory := range []string{"../b", filepath.ToSlash(filepath.Join(host, "b"))} {
		_, err = LoadFS(t.Context(), inMemory(files{chartFile: dependingOn(directory)}), Source{Chart: "."})
		wantError(t, err, "dependency sub")
		_, err = LoadFS(t.Context(), fstest.MapFS{}, Source{Chart: directory})
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want no such file", directory, err)
		}
	}
}

func TestReadValuesFS(t *testing.T) {
	t.Chdir(writeFiles(t, files{"in/a.yaml": "a: host", "only-on-host": "a: host"}))
	fsys := inMemory(files{"in/a.yaml": "{a: first, b: first}", "b.gotmpl": "b: {{ .Release.Name }}", "in/text": "two\nlines"})
	values, err := ReadValuesFS(fsys, ValueSources{Layers: []Layer{{File: "./in/a.yaml"}, {File: "b.gotmpl"}}, SetFile: []string{"c=in/text"}})
	must(t, err)
	clear(fsys)
	got := mustRender(t, Input{Chart: oneTemplate(t, ""), Values: values}).UserValues
	diff := gocmp.Diff(map[string]any{"a": "first", "b": "app", "c": "two\nlines"}, got)
	if diff != "" {
		t.Error(diff)
	}

	for _, sources := range []ValueSources{{Layers: []Layer{{File: "only-on-host"}}}, {SetFile: []string{"c=only-on-host"}}} {
		_, err = ReadValues(sources)
		must(t, err)
		_, err = ReadValuesFS(fsys, sources)
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v: got %v, want no such file", sources, err)
		}
	}
}
