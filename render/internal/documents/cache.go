package documents

import (
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// Cache decodes once what several renders have in common, which is mostly all but a few documents. Their
// objects then share their content. The zero value is ready, and safe for concurrent use.
type Cache struct {
	documents parallel.Once[documentKey, *document]
	crds      parallel.Once[chart.CRD, []*manifest.Object]
}

type documentKey struct {
	source, text string
	// repeat keeps two like documents of one render from sharing their content.
	repeat int
}

func (c *Cache) decode(documents []*document, adds bool) ([]*document, error) {
	keys, seen := make([]documentKey, len(documents)), map[documentKey]int{}
	for i, d := range documents {
		first := documentKey{source: d.source, text: d.text}
		keys[i] = documentKey{d.source, d.text, seen[first]}
		seen[first]++
	}
	return parallel.Map(keys, func(key documentKey) (*document, error) {
		decode := func() (*document, error) {
			d := &document{source: key.source, text: key.text}
			return d, d.decode()
		}
		if !adds && !c.documents.Has(key) {
			return decode()
		}
		return c.documents.Do(key, decode)
	})
}

// CRDs returns the objects in files of crds/.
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
