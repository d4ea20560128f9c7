package render

import (
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// decoder decodes YAML for all the passes of one render, which mostly print the same.
type decoder struct {
	// willApply is false where the output is most likely only printed. A large output is then checked but
	// not kept, since it takes ten times the memory once it is decoded.
	willApply bool

	// previous holds the documents of the last pass by their text.
	previous map[string]document
	crds     *definitionsByFile
	// memo may be nil.
	memo *Memo
}

func newDecoder(env Environment) *decoder {
	if env.Memo != nil {
		return &decoder{memo: env.Memo, crds: &env.Memo.crds}
	}
	return &decoder{willApply: env.Lookup != nil, crds: &definitionsByFile{}}
}

// documents returns the documents of rendered templates, in the order of their files.
func (c *decoder) documents(files map[string]string) ([]*document, error) {
	var documents []*document
	size := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if size += len(files[name]); size > maxRenderedBytes {
			return nil, fmt.Errorf("%s: %w", name, errTooMuchText)
		}
		if documents = append(documents, splitDocuments(name, files[name])...); len(documents) > maxDocuments {
			return nil, fmt.Errorf("%s: %w", name, errTooManyObjects)
		}
	}
	if c.memo != nil {
		return documents, parallel.Each(documents, c.memo.decode)
	}

	var unknown []*document
	for _, d := range documents {
		if known, found := c.previous[d.text]; found {
			// Two documents of one pass must not share their content.
			delete(c.previous, d.text)
			known.source = d.source
			*d = known
		} else {
			unknown = append(unknown, d)
		}
	}
	err := parallel.Each(unknown, func(d *document) error {
		const large, many = 32 << 10, 1000
		err := d.decode()
		if !c.willApply && (len(d.text) > large || len(documents) > many) {
			d.content, d.dropped = nil, true
		}
		return err
	})
	if err == nil && c.willApply {
		c.previous = make(map[string]document, len(documents))
		for _, d := range documents {
			c.previous[d.text] = *d
		}
	}
	return documents, err
}

// definitions returns the objects in files of crds/.
func (c *decoder) definitions(files []chart.CRD) ([]*manifest.Object, error) {
	// Two aliases of a chart can share a subchart, whose objects must still be listed only once.
	seen := map[chart.CRD]bool{}
	var distinct []chart.CRD
	for _, file := range files {
		if !seen[file] {
			seen[file] = true
			distinct = append(distinct, file)
		}
	}
	return collect(distinct, c.definitionsIn)
}

func (c *decoder) definitionsIn(file chart.CRD) ([]*manifest.Object, error) {
	return c.crds.Do(file, func() ([]*manifest.Object, error) { return manifest.Parse(file.Filename, file.File.Data) })
}

// collect joins what read finds in each file.
func collect[T any](files []chart.CRD, read func(chart.CRD) ([]T, error)) ([]T, error) {
	found, err := parallel.Map(files, read)
	return slices.Concat(found...), err
}
