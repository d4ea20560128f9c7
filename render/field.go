package render

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/draw"
)

// place is one field of one object.
type place struct {
	object reference
	// path has its keys on separate lines.
	path string
}

func (r reference) id() manifest.ID {
	return manifest.ID{Kind: r.kind, Namespace: r.namespace, Name: r.name}
}

// secretKey returns the key, if the place is in a Secret's data.
func (p place) secretKey() (string, bool) {
	key, inData := strings.CutPrefix(p.path, "data\n")
	return key, inData && p.object.isSecret()
}

func (p place) isPodAnnotation() bool {
	return strings.Contains(p.path, "template\nmetadata\nannotations\n")
}

// rewrite gives new text to fields of the output. One within a list cannot be reached, and stays.
func (p *pass) rewrite(texts fieldTexts) error {
	if len(texts) == 0 {
		return nil
	}
	p.texts = nil
	return p.out.Edit(func(objects []*manifest.Object) ([]*manifest.Object, error) {
		for _, object := range objects {
			ref := p.reference(object)
			for place, text := range texts {
				if place.object == ref {
					object.Object = asStored(object.Object, ref)
					_ = unstructured.SetNestedField(object.Object, text, strings.Split(place.path, "\n")...)
				}
			}
		}
		return objects, nil
	})
}

func (p place) compare(other place) int {
	return cmp.Or(p.object.id().Compare(other.object.id()), strings.Compare(p.path, other.path))
}

// objects visits what the pass would apply.
func (p *pass) objects() iter.Seq2[reference, *manifest.Object] {
	return func(yield func(reference, *manifest.Object) bool) {
		_ = p.out.decodeAll() // They have been decoded before.
		for _, d := range p.out.documents {
			// Objects reports a document that is no object.
			objects, _ := manifest.Unwrap(d.source, d.content)
			for _, o := range objects {
				if ref := p.reference(o); ref.name != "" && !d.isTest() && !yield(ref, o) {
					return
				}
			}
		}
	}
}

func (r *renderer) reference(o *manifest.Object) reference {
	return reference{o.GetAPIVersion(), o.GetKind(), cmp.Or(o.GetNamespace(), r.Namespace), o.GetName()}
}

// asStored moves a Secret's stringData into its data, as the apiserver does.
func asStored(content map[string]any, ref reference) map[string]any {
	plain, _ := content["stringData"].(map[string]any)
	if !ref.isSecret() || plain == nil {
		return content
	}
	stored, data := maps.Clone(content), map[string]any{}
	if encoded, isMap := content["data"].(map[string]any); isMap {
		maps.Copy(data, encoded)
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
	}
	stored["data"] = data
	delete(stored, "stringData")
	return stored
}

// fieldTexts holds objects as the text of each field.
type fieldTexts map[place]string

func (f fieldTexts) add(ref reference, content map[string]any) {
	for path, value := range scalars(asStored(content, ref)) {
		f[place{ref, strings.Join(path, "\n")}] = fmt.Sprint(value)
	}
}

func (p *pass) fields() fieldTexts {
	if p.texts == nil {
		p.texts = fieldTexts{}
		for ref, object := range p.objects() {
			p.texts.add(ref, object.Object)
		}
	}
	return p.texts
}

// liveFields reads the objects of the given places from the cluster.
func (r *renderer) liveFields(ctx context.Context, places []place) (fieldTexts, error) {
	var refs []reference
	for _, place := range slices.SortedFunc(slices.Values(places), place.compare) {
		refs = append(refs, place.object)
	}
	refs = slices.Compact(refs)
	err := parallel.Each(refs, func(ref reference) error {
		if _, err := r.live.get(ctx, ref); err != nil {
			return fmt.Errorf("%s: reading its generated values: %w", ref.id(), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	fields := fieldTexts{}
	for _, ref := range refs {
		content, _ := r.live.get(ctx, ref)
		fields.add(ref, content)
	}
	return fields, nil
}

// dependents returns, in order, the places that depend on some draws, and a pass with other values for them.
func (p *pass) dependents(ctx context.Context, draws []*draw.Draw) ([]place, *pass, error) {
	if len(draws) == 0 {
		return nil, nil, nil
	}
	keys := make([]string, len(draws))
	for i, d := range draws {
		keys[i] = d.Key
	}
	other := p.scene
	other.ledger = other.ledger.Rival(keys)
	return p.differences(ctx, other)
}

// differences renders another scene, and returns it with the places of this pass that differ.
func (p *pass) differences(ctx context.Context, other scene) ([]place, *pass, error) {
	rival, err := p.render(ctx, other)
	if err != nil {
		return nil, nil, err
	}
	var places []place
	for place, text := range p.fields() {
		if rival.fields()[place] != text {
			places = append(places, place)
		}
	}
	slices.SortFunc(places, place.compare)
	return places, rival, nil
}

// holding lists the places in which a value can be seen.
func (p *pass) holding(value string) []place {
	var places []place
	holds := draw.Finder(value)
	for place, text := range p.fields() {
		if holds(text) {
			places = append(places, place)
		}
	}
	return places
}

func (p *pass) holders(value string) []manifest.ID {
	var holders []manifest.ID
	for _, place := range p.holding(value) {
		holders = append(holders, place.object.id())
	}
	slices.SortFunc(holders, manifest.ID.Compare)
	return slices.Compact(holders)
}

// certificateHolders lists the objects that hold a generated certificate or its key.
func (p *pass) certificateHolders() []manifest.ID {
	var holders []manifest.ID
	for _, part := range draw.Parts(p.draws) {
		if kind := part.Draw.Kind; kind == draw.Anchor || kind == draw.Derived {
			holders = append(holders, p.holders(part.Text())...)
		}
	}
	return holders
}

func regenerateFlags(objects []manifest.ID) string {
	flags := make([]string, len(objects))
	for i, id := range objects {
		flags[i] = "--regenerate " + id.String()
	}
	slices.Sort(flags)
	return strings.Join(slices.Compact(flags), " ")
}
