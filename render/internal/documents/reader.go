package documents

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/render/internal/limit"
)

// Reader turns rendered files into a [Set]. It decodes each file in the background as soon as it is added, which uses
// another core while the next template runs. It is for one goroutine.
type Reader struct {
	options Options
	// byFile holds, for each document of each file, a function that decodes it once.
	byFile map[string][]decodeFunc
	count  int
}

type decodeFunc func() (*document, error)

// NewReader returns a Reader with no files.
func NewReader(options Options) *Reader {
	return &Reader{options: options, byFile: map[string][]decodeFunc{}}
}

// Read splits and decodes rendered files, given by their paths.
func Read(files map[string]string, options Options) (*Set, error) {
	r := NewReader(options)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		r.Add(path, files[path])
	}
	return r.Finish()
}

// Add splits a file into documents, and starts to decode them.
func (r *Reader) Add(path, text string) {
	if r.count > limit.Documents {
		return
	}
	var decoders []decodeFunc
	repeats := map[string]int{}
	for _, text := range split(text, r.options.Helm) {
		key := documentKey{source: path, text: text, repeat: repeats[text]}
		repeats[text]++
		decoders = append(decoders, sync.OnceValues(func() (*document, error) { return r.decode(key) }))
	}
	r.byFile[path] = decoders
	r.count += len(decoders)
	if len(decoders) == 0 || r.count > limit.Documents {
		return
	}
	parallel.NewGroup(1).Go(func() error {
		// Finish gets the same results. It starts at the first document, so the two do not wait for each other.
		for _, decode := range slices.Backward(decoders) {
			_, _ = decode()
		}
		return nil
	})
}

func (r *Reader) decode(key documentKey) (*document, error) {
	decode := func() (*document, error) {
		d := &document{source: key.source, text: key.text}
		return d, d.decode()
	}
	cache := r.options.Cache
	if cache == nil || r.options.CacheReadOnly && !cache.documents.Has(key) {
		return decode()
	}
	return cache.documents.Do(key, decode)
}

// Finish returns the documents of all files, in Helm's order.
func (r *Reader) Finish() (*Set, error) {
	documents, err := r.documents()
	if err != nil {
		return nil, err
	}
	empty := &Set{Options: r.options}
	return empty.withDocuments(documents), nil
}

// documents returns the documents in the order of their files' paths.
func (r *Reader) documents() ([]*document, error) {
	var decoders []decodeFunc
	for _, path := range slices.Sorted(maps.Keys(r.byFile)) {
		decoders = append(decoders, r.byFile[path]...)
		if len(decoders) > limit.Documents {
			return nil, fmt.Errorf("%s: %w", path, limit.ErrDocuments)
		}
	}
	return parallel.Map(decoders, func(decode decodeFunc) (*document, error) { return decode() })
}
