package helmimport

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/format/helmrelease"
	"github.com/topoform/topoform/render/remote"
)

const (
	// searchTime keeps a repository that is gone from holding up the import.
	searchTime = 20 * time.Second
	// maxUnpacked bounds what is read of a stranger's archive.
	maxUnpacked = 256 << 20
)

// findRepository returns the first of the user's Helm repositories that has the very chart, or "".
// It is a convenience, so a repository that fails is one that does not have it.
func findRepository(ctx context.Context, chart helmrelease.Chart, files map[string][]byte) string {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	repositories, _ := remote.Repositories()
	names := slices.Sorted(maps.Keys(repositories))

	found := make([]string, len(names))
	var searches sync.WaitGroup
	for i, name := range names {
		searches.Go(func() {
			// The URL works on any machine, unless it had credentials in it.
			for _, repo := range []string{repositories[name], "@" + name} {
				archive, err := remote.Fetch(ctx, remote.Reference{Chart: chart.Name, Repo: repo, Version: chart.Version})
				if err != nil {
					continue
				}
				if holds(archive.Data, files, !chart.HasDependencies) {
					found[i] = repo
				}
				return
			}
		})
	}
	searches.Wait()
	return cmp.Or(found...)
}

// holds reports whether an archive has Helm's copy of a chart, since a fork keeps the name and version.
// Helm merges subcharts' values into its copy, so values can be compared only where there are none.
func holds(archive []byte, files map[string][]byte, compareValues bool) bool {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return false
	}
	missing := maps.Clone(files)
	delete(missing, "Chart.yaml")
	if !compareValues {
		delete(missing, "values.yaml")
	}
	for entries := tar.NewReader(io.LimitReader(unzipped, maxUnpacked)); ; {
		header, err := entries.Next()
		if err != nil {
			return len(missing) == 0
		}
		_, name, _ := strings.Cut(header.Name, "/")
		stored, known := files[name]
		content, _ := io.ReadAll(entries)
		switch {
		case !known && strings.HasPrefix(name, "templates/") && header.Typeflag == tar.TypeReg:
			return false
		case bytes.Equal(content, stored), name == "values.yaml" && sameYAML(content, stored):
			delete(missing, name)
		}
	}
}

func sameYAML(a, b []byte) bool {
	var first, second map[string]any
	return yaml.Unmarshal(a, &first) == nil && yaml.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
