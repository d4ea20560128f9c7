package render

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

const notesFile = "NOTES.txt"

// Output is a rendered chart.
type Output struct {
	// Notes is the chart's NOTES.txt.
	Notes string
	// Generated is all that was remembered, with what this render drew.
	Generated Generated
	// UsesMoment is false if another Moment would render the same.
	UsesMoment bool
	// RenewAt is when the first generated certificate falls due, or zero.
	RenewAt  time.Time
	Warnings []string
	// UserValues are the user's values, merged and computed, without the chart's own.
	UserValues map[string]any

	documents []*document
	// postRendered is what the post-renderer printed, until a document is edited.
	postRendered *string
	crdFiles     []chart.CRD
	decoder      *decoder
}

func newOutput(root *chart.Chart, decoder *decoder) *Output {
	return &Output{crdFiles: root.CRDObjects(), decoder: decoder}
}

// read takes the files that the engine rendered for the chart of that name.
func (o *Output) read(chartName string, files map[string]string) error {
	o.Notes = files[path.Join(chartName, "templates", notesFile)]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
	documents, err := o.decoder.documents(files)
	if err != nil {
		return err
	}
	for _, d := range documents {
		if event, unknown := d.unknownEvent(); unknown {
			o.Warnings = append(o.Warnings, fmt.Sprintf("%s: skipped a hook for the unknown event %q, as Helm does", d.source, event))
		} else {
			o.documents = append(o.documents, d)
		}
	}
	sortDocuments(o.documents)
	return nil
}

// Objects returns the rendered objects in Helm's order, hooks last. They are not copies: what a caller
// changes in them shows in later calls, though not in what is printed.
func (o *Output) Objects() ([]*manifest.Object, error) {
	if err := o.decodeAll(); err != nil {
		return nil, err
	}
	objects := make([]*manifest.Object, 0, len(o.documents))
	for _, d := range o.documents {
		unwrapped, err := manifest.Unwrap(d.source, d.content)
		if err != nil {
			return nil, err
		}
		objects = append(objects, unwrapped...)
	}
	return objects, nil
}

func (o *Output) decodeAll() error {
	dropped := slices.DeleteFunc(slices.Clone(o.documents), func(d *document) bool { return !d.dropped })
	return parallel.Each(dropped, (*document).decode)
}

// CRDs returns the objects in the crds/ folders of the chart and its enabled subcharts.
func (o *Output) CRDs() ([]*manifest.Object, error) {
	return o.decoder.definitions(o.crdFiles)
}

// SameCRDs reports whether another render of the same [Chart] has the same files in crds/.
func (o *Output) SameCRDs(other *Output) bool {
	return other != nil && slices.Equal(o.crdFiles, other.crdFiles)
}

// Edit lets edit change, add and remove objects. It is given copies, and an object that it adds is
// printed under its own Source. Documents that it does not change keep their text.
func (o *Output) Edit(edit func([]*manifest.Object) ([]*manifest.Object, error)) error {
	original, err := o.Objects()
	if err != nil {
		return err
	}
	copies := make([]*manifest.Object, len(original))
	for i, object := range original {
		copies[i] = object.Clone()
	}
	edited, err := edit(copies)
	if err != nil {
		return err
	}

	// The same ID can occur twice, as a hook and as a resource, so each has a queue.
	pending := map[manifest.ID][]*manifest.Object{}
	for _, object := range edited {
		pending[object.ID()] = append(pending[object.ID()], object)
	}
	taken := map[*manifest.Object]bool{}
	var documents []*document
	for _, d := range o.documents {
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
			return err
		}
	}
	added := slices.DeleteFunc(edited, func(object *manifest.Object) bool { return taken[object] })
	if documents, err = appendPrinted(documents, added); err != nil {
		return err
	}
	if !slices.Equal(documents, o.documents) {
		sortDocuments(documents)
		o.documents, o.postRendered = documents, nil
	}
	return nil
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
