// Package documents holds what a chart's templates printed, as YAML documents: it splits and decodes them,
// sorts them as Helm does, changes them by post-renderer, patch and substitution, and prints them.
//
// A document keeps its text for as long as nothing changes it, so that the output is Helm's, byte for byte.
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

// Set is the documents of one render, in Helm's order, hooks last. Its methods return a new Set in place of
// changing it.
type Set struct {
	Options
	documents []*document
	// postRendered is what a post-renderer printed under Helm 3's rules, until a document is edited.
	postRendered *string
	// Warnings are those of all the steps that have led to the set.
	Warnings []string
}

// Options say how a Set is read.
type Options struct {
	Helm helm.Version
	// CRDs are the files in the crds/ folders.
	CRDs []chart.CRD
	// Cache may be nil.
	Cache *Cache
	// Passing is set for a render whose own documents will not come again, and are not added to the cache.
	Passing bool
}

// sorted returns the set with other documents, less the hooks that Helm would skip.
func (s *Set) sorted(documents []*document) *Set {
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
		unwrapped, err := manifest.Unwrap(d.source, d.content)
		if err != nil {
			return nil, err
		}
		objects = append(objects, unwrapped...)
	}
	return objects, nil
}

// Applied returns the objects that an apply may write: no tests, and nothing that [Set.Objects] refuses.
func (s *Set) Applied() []*manifest.Object {
	var objects []*manifest.Object
	for _, d := range s.documents {
		if !d.isOnlyTest() {
			unwrapped, _ := manifest.Unwrap(d.source, d.content)
			objects = append(objects, unwrapped...)
		}
	}
	return objects
}

// Edit lets edit change, add and remove objects. It is given copies, and an object that it adds is
// printed under its own Source. Documents that it does not change keep their text.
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

	// The same ID can occur twice, as a hook and as a resource, so each has a queue.
	pending := map[manifest.ID][]*manifest.Object{}
	for _, object := range edited {
		pending[object.ID()] = append(pending[object.ID()], object)
	}
	taken := map[*manifest.Object]bool{}
	var documents []*document
	for _, d := range s.documents {
		before, _ := manifest.Unwrap(d.source, d.content)
		var after []*manifest.Object
		for _, object := range before {
			if queue := pending[object.ID()]; len(queue) > 0 {
				after, pending[object.ID()], taken[queue[0]] = append(after, queue[0]), queue[1:], true
			}
		}
		if slices.EqualFunc(before, after, func(a, b *manifest.Object) bool { return reflect.DeepEqual(a.Object, b.Object) }) {
			documents = append(documents, d)
		} else if documents, err = appendPrinted(documents, after); err != nil {
			return nil, err
		}
	}
	added := slices.DeleteFunc(edited, func(object *manifest.Object) bool { return taken[object] })
	if documents, err = appendPrinted(documents, added); err != nil {
		return nil, err
	}
	if slices.Equal(documents, s.documents) {
		return s, nil
	}
	sortDocuments(documents, s.Helm)
	return &Set{Options: s.Options, documents: documents, Warnings: s.Warnings}, nil
}

func appendPrinted(documents []*document, objects []*manifest.Object) ([]*document, error) {
	for _, object := range objects {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.ID(), err)
		}
		d := &document{source: object.Source, text: strings.TrimSuffix(string(text), "\n"), content: object.Object}
		if err := d.readHead(); err != nil {
			return nil, fmt.Errorf("%s: %w", object.ID(), err)
		}
		documents = append(documents, d)
	}
	return documents, nil
}
