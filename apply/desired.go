package apply

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/apply/internal/crdschema"
	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Desired is a release's objects in the form in which they are sent. It never changes.
type Desired struct {
	objects, hooks []*desiredObject
	// tests are the hooks that only a test runs. A fault in one must not stop an apply, so they stay as rendered.
	tests    []*manifest.Object
	byID     map[manifest.ID]*desiredObject
	warnings []Event
}

// Document is one object of [Desired], encoded. Desiring it again gives the same object.
type Document struct {
	Source string `json:"source,omitempty"`
	// CRD marks a definition from the chart's crds/ folder.
	CRD    bool            `json:"crd,omitempty"`
	Object json.RawMessage `json:"object"`
}

type desiredObject struct {
	*manifest.Object

	id manifest.ID
	// resource is zero while the object's API is unavailable.
	resource cluster.Resource
	fromCRDs bool
	body     []byte
	hash     string
	warnings []Event
}

// Desire prepares rendered objects, hooks among them, and those of the chart's crds/ folder. It sends no request, and
// changes none of the objects.
func (a *Applier) Desire(objects, crds []*manifest.Object) (*Desired, error) {
	a.masker().Learn(objects...)
	tests := filter(objects, func(object *manifest.Object) bool { return object.RunsAt(manifest.Test) && !object.RunsOutsideTests() })
	objects = filter(objects, func(object *manifest.Object) bool { return !object.IsHook() || object.RunsOutsideTests() })
	defined := definedResources(slices.Concat(a.Ahead, crds, objects))

	definitions, crdErr := prepareAll(crds, func(crd *manifest.Object) (*desiredObject, error) {
		return a.definitions.Do(crd, func() (*desiredObject, error) { return a.prepare(crd, true, defined) })
	})
	rendered, err := prepareAll(objects, func(object *manifest.Object) (*desiredObject, error) { return a.prepare(object, false, defined) })
	if err := errors.Join(crdErr, err); err != nil {
		return nil, a.masked(err)
	}

	hooks, rendered := partition(rendered, (*desiredObject).IsHook)
	desired := &Desired{hooks: hooks, tests: tests, byID: map[manifest.ID]*desiredObject{}}
	var order []manifest.ID
	for _, want := range slices.Concat(definitions, rendered) {
		switch first := desired.byID[want.id]; {
		case first == nil:
			order, desired.byID[want.id] = append(order, want.id), want
		case first.hash != want.hash && !want.fromCRDs: // Of subcharts' copies of one CRD, Helm installs the first.
			desired.byID[want.id] = want
			desired.warnings = append(desired.warnings, warning(want.id,
				"rendered twice with different content, by %s and by %s; as in Helm, the last is applied", first.Source, want.Source))
		}
	}
	for _, id := range order {
		desired.objects = append(desired.objects, desired.byID[id])
	}
	for _, want := range slices.Concat(desired.objects, hooks) {
		desired.warnings = append(desired.warnings, want.warnings...)
	}
	return desired, nil
}

// prepareAll reports every object that cannot be prepared, and not just the first.
func prepareAll(objects []*manifest.Object, prepare func(*manifest.Object) (*desiredObject, error)) ([]*desiredObject, error) {
	type attempt struct {
		want *desiredObject
		err  error
	}
	attempts, err := parallel.Map(objects, func(object *manifest.Object) (attempt, error) {
		want, err := prepare(object)
		return attempt{want, objectError(object.ID(), object.Source, err)}, nil
	})
	prepared, problems := make([]*desiredObject, len(attempts)), make([]error, len(attempts))
	for i, one := range attempts {
		prepared[i], problems[i] = one.want, one.err
	}
	return prepared, cmp.Or(err, errors.Join(problems...))
}

func (a *Applier) prepare(rendered *manifest.Object, fromCRDs bool, defined map[schema.GroupVersionKind]cluster.Resource) (*desiredObject, error) {
	gvk := rendered.GroupVersionKind()
	resource, served := a.API.Resource(gvk)
	if !served {
		resource, served = defined[gvk]
	}
	if !served && !a.API.Unavailable(gvk.Group) {
		return nil, fmt.Errorf("the cluster does not serve %s in %s: install its CRD, or use a version that it serves",
			gvk.Kind, gvk.GroupVersion())
	}

	object := editableCopy(rendered)
	clusterWide := !resource.Namespaced
	if !served {
		clusterWide = slices.ContainsFunc(a.Previous, func(entry Entry) bool {
			return entry.GroupKind() == gvk.GroupKind() && entry.Namespace == ""
		})
	}
	if clusterWide {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(a.Namespace)
	}
	for _, normalize := range normalizers {
		if err := normalize(object); err != nil {
			return nil, err
		}
	}
	warnings := dropRepeatedEnv(object)
	a.owner().label(object)

	body, err := encode(object.Object)
	return &desiredObject{
		Object: object, id: object.ID(), resource: resource, fromCRDs: fromCRDs, body: body, hash: fields.Digest(body), warnings: warnings,
	}, err
}

// editableCopy is Clone, but shares a CRD's schemas, which are large and which no normalizer touches.
func editableCopy(object *manifest.Object) *manifest.Object {
	if object.ID().GroupKind() != kinds.CRD || object.Field("spec", "versions") == nil {
		return object.Clone()
	}
	content, spec := maps.Clone(object.Object), maps.Clone(untyped.Map(object.Field("spec")))
	content["spec"] = spec
	delete(spec, "versions")
	copied := manifest.New(runtime.DeepCopyJSON(content))
	copied.Source = object.Source
	untyped.Map(copied.Field("spec"))["versions"] = object.Field("spec", "versions")
	return copied
}

// definedResources lists what CRDs will serve.
func definedResources(objects []*manifest.Object) map[schema.GroupVersionKind]cluster.Resource {
	defined := map[schema.GroupVersionKind]cluster.Resource{}
	for _, crd := range objects {
		if crd.ID().GroupKind() != kinds.CRD {
			continue
		}
		kind := kinds.DefinedBy(crd)
		for name := range crdschema.Versions(crd) {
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

// Digest is equal for two renders that ask for the same objects and hooks, in whatever order. Tests do not count.
func (d *Desired) Digest() string {
	var hashes [][]byte
	for _, want := range slices.Concat(d.objects, d.hooks) {
		hashes = append(hashes, []byte(want.hash))
	}
	slices.SortFunc(hashes, bytes.Compare)
	return fields.Digest(hashes...)
}

// TestDigest is equal for two renders that have the same tests, and "" for none.
func (d *Desired) TestDigest() string {
	if len(d.tests) == 0 {
		return ""
	}
	var bodies [][]byte
	for _, document := range d.testDocuments() {
		bodies = append(bodies, document.Object)
	}
	return fields.Digest(bodies...)
}

// Documents returns everything desired, for storing.
func (d *Desired) Documents() []Document {
	var documents []Document
	for _, want := range slices.Concat(d.objects, d.hooks) {
		documents = append(documents, Document{Source: want.Source, CRD: want.fromCRDs, Object: want.body})
	}
	return append(documents, d.testDocuments()...)
}

func (d *Desired) testDocuments() []Document {
	var documents []Document
	for _, test := range d.tests {
		if body, err := encode(test.Object); err == nil {
			documents = append(documents, Document{Source: test.Source, Object: body})
		}
	}
	return documents
}

// Objects returns the objects that stay on the cluster. They are not copies.
func (d *Desired) Objects() []*manifest.Object { return objectsOf(d.objects) }

// Hooks returns the hooks, but for those that only a test runs. They are not copies.
func (d *Desired) Hooks() []*manifest.Object { return objectsOf(d.hooks) }

func objectsOf(desired []*desiredObject) []*manifest.Object {
	objects := make([]*manifest.Object, len(desired))
	for i, want := range desired {
		objects[i] = want.Object
	}
	return objects
}

// object returns the desired object with that ID, or nil. A nil Desired has none.
func (d *Desired) object(id manifest.ID) *manifest.Object {
	if d == nil || d.byID[id] == nil {
		return nil
	}
	return d.byID[id].Object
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
