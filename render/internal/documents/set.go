// Package documents turns the text that a chart's templates printed into YAML documents and objects.
//
// A [Reader] splits and decodes the text into a [Set], which is sorted as Helm sorts it. The methods of a Set run the
// post-renderer, apply patches and substitutions, and print the result. A document keeps its original text until
// something changes it, so that the output is Helm's, byte for byte.
package documents

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/helm"
)

// Set holds the documents of one render in Helm's order, with hooks last. Its methods return a new Set, and never
// change the receiver.
type Set struct {
	Options
	documents []*document
	// postRendered is a post-renderer's output, which Helm 3 prints as it is. It is dropped once a document is edited.
	postRendered *string
	// Warnings come from all the steps that produced this set.
	Warnings []string
}

// Options say how a Set is read.
type Options struct {
	Helm helm.Version
	// CRDs are the files in the crds/ directories.
	CRDs []chart.CRD
	// Cache may be nil.
	Cache *Cache
	// CacheReadOnly keeps new documents out of the cache. It is for a probe, whose own documents will not be seen
	// again.
	CacheReadOnly bool
}

// withDocuments returns a set of other documents, sorted, and without the hooks that Helm would skip.
func (s *Set) withDocuments(documents []*document) *Set {
	next := &Set{Options: s.Options, Warnings: slices.Clip(s.Warnings)}
	for _, d := range documents {
		if event, unknown := d.unknownEvent(); unknown {
			next.Warnings = append(next.Warnings, fmt.Sprintf("%s: skipped a hook for the unknown event %q, as Helm does", d.source, event))
		} else {
			next.documents = append(next.documents, d)
		}
	}
	sortDocuments(next.documents, s.Helm)
	return next
}

// Equal reports whether other has the same texts from the same templates.
func (s *Set) Equal(other *Set) bool {
	return slices.EqualFunc(s.documents, other.documents, func(a, b *document) bool { return a.source == b.source && a.text == b.text })
}

// Objects returns the objects of all documents. They are not copies.
func (s *Set) Objects() ([]*manifest.Object, error) {
	objects := make([]*manifest.Object, 0, len(s.documents))
	for _, d := range s.documents {
		unwrapped, err := d.objects()
		if err != nil {
			return nil, err
		}
		objects = append(objects, unwrapped...)
	}
	return objects, nil
}

// Applied returns the objects that an apply may write. It leaves out test hooks, and documents that are not valid
// objects.
func (s *Set) Applied() []*manifest.Object {
	var objects []*manifest.Object
	for _, d := range s.documents {
		if !d.isOnlyTest() {
			unwrapped, _ := d.objects()
			objects = append(objects, unwrapped...)
		}
	}
	return objects
}

// Edit lets edit change, add and remove objects. It is given copies. An object that it adds is printed under its own
// Source, and a document that it does not change keeps its text.
func (s *Set) Edit(edit func([]*manifest.Object) ([]*manifest.Object, error)) (*Set, error) {
	original, err := s.Objects()
	if err != nil {
		return nil, err
	}
	copies := make([]*manifest.Object, len(original))
	for i, object := range original {
		copies[i] = object.Clone()
	}
	edited, err := edit(copies)
	if err != nil {
		return nil, err
	}
	documents, err := s.documentsFor(edited)
	if err != nil {
		return nil, err
	}
	if slices.Equal(documents, s.documents) {
		return s, nil
	}
	sortDocuments(documents, s.Helm)
	return &Set{Options: s.Options, documents: documents, Warnings: s.Warnings}, nil
}

// documentsFor matches edited objects to the set's documents by ID. It keeps each document whose objects are unchanged,
// and encodes the other objects anew.
func (s *Set) documentsFor(edited []*manifest.Object) ([]*document, error) {
	// The same ID can occur twice, as a hook and as a resource, so each ID has a queue.
	unmatched := map[manifest.ID][]*manifest.Object{}
	for _, object := range edited {
		unmatched[object.ID()] = append(unmatched[object.ID()], object)
	}
	matched := map[*manifest.Object]bool{}
	var documents []*document
	for _, d := range s.documents {
		before, _ := d.objects()
		var after []*manifest.Object
		for _, object := range before {
			if queue := unmatched[object.ID()]; len(queue) > 0 {
				after = append(after, queue[0])
				matched[queue[0]] = true
				unmatched[object.ID()] = queue[1:]
			}
		}
		if slices.EqualFunc(before, after, func(a, b *manifest.Object) bool { return reflect.DeepEqual(a.Object, b.Object) }) {
			documents = append(documents, d)
			continue
		}
		var err error
		documents, err = appendEncoded(documents, after)
		if err != nil {
			return nil, err
		}
	}
	added := slices.DeleteFunc(edited, func(object *manifest.Object) bool { return matched[object] })
	return appendEncoded(documents, added)
}

func appendEncoded(documents []*document, objects []*manifest.Object) ([]*document, error) {
	for _, object := range objects {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.ID(), err)
		}
		d := &document{source: object.Source, text: strings.TrimSuffix(string(text), "\n"), content: object.Object}
		if err := d.readHeader(); err != nil {
			return nil, fmt.Errorf("%s: %w", object.ID(), err)
		}
		documents = append(documents, d)
	}
	return documents, nil
}
