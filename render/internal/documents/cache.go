package documents

import (
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// Cache lets several renders decode only once the documents that they have in common, which is usually all but a few.
// The objects of those renders then share their content. The zero value is ready, and safe for concurrent use.
type Cache struct {
	documents parallel.Recent[documentKey, *document]
	crds      parallel.Once[chart.CRD, []*manifest.Object]
}

type documentKey struct {
	source, text string
	// repeat numbers identical documents in one file, so that they do not share their content.
	repeat int
}

// Trim forgets the documents that none of the last few renders had. It keeps those of crds/.
func (c *Cache) Trim() { c.documents.Trim() }

// CRDs returns the objects in the given files from crds/.
func (c *Cache) CRDs(files []chart.CRD) ([]*manifest.Object, error) {
	// Two aliases of a chart can share a subchart, whose objects must still be listed only once.
	var distinct []chart.CRD
	for _, file := range files {
		if !slices.Contains(distinct, file) {
			distinct = append(distinct, file)
		}
	}
	objects, err := parallel.Map(distinct, func(file chart.CRD) ([]*manifest.Object, error) {
		return c.crds.Do(file, func() ([]*manifest.Object, error) { return manifest.Parse(file.Filename, file.File.Data) })
	})
	return slices.Concat(objects...), err
}
