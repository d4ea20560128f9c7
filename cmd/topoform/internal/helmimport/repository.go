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
	// searchTimeout keeps a repository that does not answer from delaying the import.
	searchTimeout = 20 * time.Second
	// maxUnpacked limits how many bytes are unpacked from a downloaded archive.
	maxUnpacked = 256 << 20
)

// findRepository returns the first of the user's Helm repositories that has exactly this chart, or "".
// The search is only a convenience, so a repository that fails is treated as not having the chart.
func findRepository(ctx context.Context, chart helmrelease.Chart, files map[string][]byte) string {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	repositories, _ := remote.Repositories()
	names := slices.Sorted(maps.Keys(repositories))

	found := make([]string, len(names))
	var searches sync.WaitGroup
	for i, name := range names {
		searches.Go(func() {
			// Prefer the URL, which works on any machine. If the URL had credentials in it, only the alias works.
			for _, repo := range []string{repositories[name], "@" + name} {
				archive, err := remote.Fetch(ctx, remote.Reference{Chart: chart.Name, Repo: repo, Version: chart.Version})
				if err != nil {
					continue
				}
				if archiveMatches(archive.Data, files, !chart.HasDependencies) {
					found[i] = repo
				}
				return
			}
		})
	}
	searches.Wait()
	return cmp.Or(found...)
}

// archiveMatches reports whether an archive has the same files as Helm's stored copy of a chart. The name and the version
// are not enough, since a fork keeps both. Helm merges the values of subcharts into its copy, so values.yaml can be
// compared only for a chart without subcharts.
func archiveMatches(archive []byte, files map[string][]byte, compareValues bool) bool {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return false
	}
	missing := maps.Clone(files)
	delete(missing, "Chart.yaml")
	if !compareValues {
		delete(missing, "values.yaml")
	}
	entries := tar.NewReader(io.LimitReader(unzipped, maxUnpacked))
	for {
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
