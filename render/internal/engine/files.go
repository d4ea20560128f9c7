package engine

import (
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"helm.sh/helm/v3/pkg/chart"
)

// files is .Files: a chart's files that are not templates, by path.
type files map[string][]byte

func newFiles(list []*chart.File) files {
	f := make(files, len(list))
	for _, file := range list {
		f[file.Name] = file.Data
	}
	return f
}

// Get returns a file's text, which is empty if there is no such file.
func (f files) Get(name string) string { return string(f[name]) }

// GetBytes is Get for binary files.
func (f files) GetBytes(name string) []byte { return append([]byte{}, f[name]...) }

// Lines returns a file's lines.
func (f files) Lines(name string) []string {
	if len(f[name]) == 0 {
		return []string{}
	}
	return strings.Split(strings.TrimSuffix(f.Get(name), "\n"), "\n")
}

// Glob returns the files that match. As in Helm, a malformed pattern matches every file.
func (f files) Glob(pattern string) files {
	matching := maps.Clone(f)
	if compiled, err := glob.Compile(pattern, '/'); err == nil {
		maps.DeleteFunc(matching, func(name string, _ []byte) bool { return !compiled.Match(name) })
	}
	return matching
}

// AsConfig prints the files as a ConfigMap's data.
func (f files) AsConfig() string {
	return f.asData(func(data []byte) string { return string(data) })
}

// AsSecrets prints the files as a Secret's data.
func (f files) AsSecrets() string { return f.asData(base64.StdEncoding.EncodeToString) }

// asData keys the files by their base names. If two have the same, the last in sorted order wins; in Helm that is
// random.
func (f files) asData(encode func([]byte) string) string {
	data := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		data[path.Base(name)] = encode(f[name])
	}
	text, _ := encodeYAML(data) // A map of strings always encodes.
	return text
}
