package apply

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/internal/parallel"
	"github.com/topoform/topoform/manifest"
)

// Desired is a release's objects in the form in which they are sent.
type Desired struct {
	objects, hooks []*item
	warnings       []Event
}

// Document is one object of [Desired], encoded. Desiring it again gives the same object.
type Document struct {
	Source string `json:"source,omitempty"`
	// CRD marks a definition from the chart's crds/ folder.
	CRD    bool            `json:"crd,omitempty"`
	Object json.RawMessage `json:"object"`
}

// item is one desired object.
type item struct {
	*manifest.Object

	id manifest.ID
	// resource is zero while the object's API is unavailable.
	resource cluster.Resource
	fromCRDs bool
	body     []byte
	hash     string
	warnings []Event
}

// Desire prepares rendered objects, hooks among them, and those of the chart's crds/ folder. It sends no
// request. The objects are modified, and belong to the result.
func (a *Applier) Desire(objects, crds []*manifest.Object) (*Desired, error) {
	var items []*item
	for i, object := range slices.Concat(crds, objects) {
		if !object.IsHook() || i < len(crds) || runsAtAll(object) {
			items = append(items, &item{Object: object, fromCRDs: i < len(crds)})
		}
	}
	defined := definedResources(items)
	problems, err := parallel.Map(items, func(it *item) (error, error) {
		if !it.fromCRDs {
			return it.problem(a.prepare(it, defined)), nil
		}
		prepared, err := a.definitions.Do(it.Object, func() (item, error) {
			err := a.prepare(it, defined)
			return *it, err
		})
		*it = prepared
		return it.problem(err), nil
	})
	err = cmp.Or(err, errors.Join(problems...))
	a.Hide(objects)
	if err != nil {
		return nil, a.masked(err)
	}

	desired := &Desired{}
	seen := map[manifest.ID]*item{}
	for _, it := range items {
		desired.warnings = append(desired.warnings, it.warnings...)
		switch first := seen[it.id]; {
		case it.IsHook() && !it.fromCRDs:
			desired.hooks = append(desired.hooks, it)
		case first == nil:
			seen[it.id] = it
			desired.objects = append(desired.objects, it)
		case first.hash != it.hash && !it.fromCRDs: // Of subcharts' copies of one CRD, Helm installs the first.
			err = errors.Join(err, it.problem(fmt.Errorf("%s renders the same object with other content", first.Source)))
		}
	}
	return desired, err
}

func (a *Applier) prepare(it *item, defined map[schema.GroupVersionKind]cluster.Resource) (err error) {
	gvk := it.GroupVersionKind()
	resource, served := a.API.Resource(gvk)
	if !served {
		resource, served = defined[gvk]
	}
	if !served && !a.API.Unavailable(gvk.Group) {
		return fmt.Errorf("the cluster does not serve %s in %s: install its CRD, or use a version that it serves",
			gvk.Kind, gvk.GroupVersion())
	}
	it.resource = resource
	if served && !resource.Namespaced || !served && slices.ContainsFunc(a.Previous, func(entry Entry) bool {
		return entry.GroupKind() == gvk.GroupKind() && entry.Namespace == ""
	}) {
		it.SetNamespace("")
	} else if it.GetNamespace() == "" {
		it.SetNamespace(a.Namespace)
	}

	for _, normalize := range normalizers {
		if err := normalize(it); err != nil {
			return err
		}
	}
	it.id = it.ID()
	a.label(it.Object)
	it.body, err = encode(it.Object.Object)
	it.hash = digest(it.body)
	return err
}

// definedResources lists what the release's own CRDs will serve.
func definedResources(items []*item) map[schema.GroupVersionKind]cluster.Resource {
	defined := map[schema.GroupVersionKind]cluster.Resource{}
	for _, crd := range items {
		if crd.ID().GroupKind() != kinds.CRD {
			continue
		}
		kind := kinds.DefinedBy(crd.Object)
		for name := range versionsOf(crd.Object) {
			gvk := kind.WithVersion(name)
			defined[gvk] = cluster.Resource{
				GroupVersionResource: gvk.GroupVersion().WithResource(crd.Text("spec", "names", "plural")),
				Kind:                 kind.Kind,
				Namespaced:           crd.Text("spec", "scope") == "Namespaced",
			}
		}
	}
	return defined
}

// Digest is equal for two renders that ask for the same objects and hooks, in whatever order.
func (d *Desired) Digest() string {
	var hashes [][]byte
	for _, it := range slices.Concat(d.objects, d.hooks) {
		hashes = append(hashes, []byte(it.hash))
	}
	slices.SortFunc(hashes, bytes.Compare)
	return digest(hashes...)
}

// Documents returns everything desired, for storing.
func (d *Desired) Documents() []Document {
	var documents []Document
	for _, it := range slices.Concat(d.objects, d.hooks) {
		documents = append(documents, Document{Source: it.Source, CRD: it.fromCRDs, Object: it.body})
	}
	return documents
}

// Objects returns the objects that stay on the cluster, which hooks need not. They are not copies.
func (d *Desired) Objects() []*manifest.Object {
	objects := make([]*manifest.Object, len(d.objects))
	for i, it := range d.objects {
		objects[i] = it.Object
	}
	return objects
}

// problem says which object and template an error is about.
func (it *item) problem(err error) error {
	switch {
	case err == nil:
		return nil
	case it.Source == "":
		return fmt.Errorf("%s: %w", it.ID(), err)
	default:
		return fmt.Errorf("%s (%s): %w", it.ID(), it.Source, err)
	}
}

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:10])
}

// encode writes JSON that is also YAML, as which the apiserver reads an apply. YAML rejects or folds
// a few characters that JSON leaves bare.
func encode(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	unsafe := func(r rune) bool { return r >= 0x7f && (r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff) }
	if err != nil || !bytes.ContainsFunc(body, unsafe) {
		return body, err
	}
	var escaped bytes.Buffer
	for _, r := range string(body) {
		if unsafe(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes(), nil
}
