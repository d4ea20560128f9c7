package render

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/topoform/topoform/charts"
)

// Source says where a chart is.
type Source struct {
	// Chart is a folder, an archive, a URL, repo/name, oci://… or builtin:NAME.
	Chart string
	// Version is a version or a range. When empty, it is the newest that is not a pre-release.
	Version string
	// Repo is the URL of the repository in which Chart is a name.
	Repo string

	// These are for the chart's own repository or registry, and mean what Helm's flags mean.
	Username, Password        string
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	PlainHTTP                 bool
}

// Chart is a chart's files. It can be rendered many times, and concurrently.
type Chart struct {
	root   *folder
	digest func() string
	parse  func() error
}

// Load reads a chart. Its values and templates are not parsed until it is rendered.
func Load(ctx context.Context, source Source) (*Chart, error) {
	root, err := source.load(ctx)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", source.Chart, err)
	}
	return &Chart{root: root, digest: sync.OnceValue(root.digest), parse: sync.OnceValue(root.parse)}, nil
}

func (s Source) load(_ context.Context) (*folder, error) {
	read := readLocal
	if strings.HasPrefix(s.Chart, builtinPrefix) {
		read = readBuiltin
	}
	files, err := read(s.Chart)
	if err != nil {
		return nil, err
	}
	return newFolder(files, 0, &allowance{})
}

const builtinPrefix = "builtin:"

func readBuiltin(name string) ([]*loader.BufferedFile, error) {
	embedded, err := charts.Files(strings.TrimPrefix(name, builtinPrefix))
	var files []*loader.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(embedded)) {
		files = append(files, &loader.BufferedFile{Name: name, Data: embedded[name]})
	}
	return files, err
}

func readLocal(path string) ([]*loader.BufferedFile, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return readDirectory(path)
	case info.Size() > maxChartBytes:
		return nil, errChartTooLarge
	}
	archive, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return unpack(archive)
}

func unpack(archive []byte) ([]*loader.BufferedFile, error) {
	if !bytes.HasPrefix(archive, []byte("\x1f\x8b")) {
		return nil, errors.New("this is not a chart archive; give a chart's folder or its .tgz")
	}
	return loader.LoadArchiveFiles(bytes.NewReader(archive))
}

// Name returns the name in Chart.yaml.
func (c *Chart) Name() string { return c.root.Metadata.Name }

// Version returns the version in Chart.yaml.
func (c *Chart) Version() string { return c.root.Metadata.Version }

// AppVersion returns the appVersion in Chart.yaml.
func (c *Chart) AppVersion() string { return c.root.Metadata.AppVersion }

// Digest changes whenever any file of the chart or of its subcharts does.
func (c *Chart) Digest() string { return c.digest() }

func (f *folder) digest() string {
	hash := sha256.New()
	for folder := range f.all {
		fmt.Fprintln(hash, len(folder.files), len(folder.subcharts))
		for _, file := range folder.files {
			fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
			hash.Write(file.Data)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
