package apply

import (
	"bytes"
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

// Desired holds a release's objects in the form in which they are sent to the apiserver. It is immutable.
type Desired struct {
	objects, hooks []*desiredObject
	// tests are the hooks that run only as tests. They stay as rendered, so that an invalid test cannot fail an apply.
	tests []*manifest.Object
	// testDocuments are the tests, encoded.
	testDocuments []Document

	byID     map[manifest.ID]*desiredObject
	warnings []Event
}

// Document is one encoded object of [Desired]. Passing it to [Applier.Desire] again yields the same object.
type Document struct {
	Source string `json:"source,omitempty"`
	// CRD is set for a CRD from the chart's crds/ directory.
	CRD    bool            `json:"crd,omitempty"`
	Object json.RawMessage `json:"object"`
}

// desiredObject is one normalized object, with its encoded request body and the hash of that body.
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

// Desire normalizes and encodes the rendered objects, including hooks, and the CRDs of the chart's crds/ directory. It
// sends no request and does not modify its arguments.
func (a *Applier) Desire(objects, crds []*manifest.Object) (*Desired, error) {
	a.masker().Learn(objects...)
	tests := filter(objects, func(object *manifest.Object) bool { return object.RunsAt(manifest.Test) && !object.RunsOutsideTests() })
	objects = filter(objects, func(object *manifest.Object) bool { return !object.IsHook() || object.RunsOutsideTests() })
	defined := resourcesDefinedBy(slices.Concat(a.Ahead, crds, objects))

	definitions, crdErr := prepareAll(crds, func(crd *manifest.Object) (*desiredObject, error) {
		return a.preparedCRDs.Do(crd, func() (*desiredObject, error) { return a.prepareObject(crd, true, defined) })
	})
	rendered, err := prepareAll(objects, func(object *manifest.Object) (*desiredObject, error) {
		return a.prepareObject(object, false, defined)
	})
	if err := errors.Join(crdErr, err); err != nil {
		return nil, a.maskError(err)
	}

	hooks, rendered := partition(rendered, (*desiredObject).IsHook)
	desired := &Desired{hooks: hooks, tests: tests, testDocuments: encodeTests(tests)}
	desired.objects, desired.byID, desired.warnings = deduplicate(slices.Concat(definitions, rendered))
	for _, want := range slices.Concat(desired.objects, hooks) {
		desired.warnings = append(desired.warnings, want.warnings...)
	}
	return desired, nil
}

// deduplicate keeps one object for each ID, at the position of its first occurrence. As in Helm, the last rendered copy
// wins, except that of several subcharts' copies of a CRD in crds/ the first wins.
func deduplicate(objects []*desiredObject) (unique []*desiredObject, byID map[manifest.ID]*desiredObject, warnings []Event) {
	byID = make(map[manifest.ID]*desiredObject, len(objects))
	var order []manifest.ID
	for _, want := range objects {
		earlier := byID[want.id]
		switch {
		case earlier == nil:
			order = append(order, want.id)
			byID[want.id] = want
		case earlier.hash != want.hash && !want.fromCRDs:
			byID[want.id] = want
			warnings = append(warnings, newWarning(want.id,
				"rendered twice with different content, by %s and by %s; as in Helm, the last is applied", earlier.Source, want.Source))
		}
	}
	for _, id := range order {
		unique = append(unique, byID[id])
	}
	return unique, byID, warnings
}

// prepareAll prepares the objects on all processors. Its error lists every object that failed, not just the first.
func prepareAll(objects []*manifest.Object, prepare func(*manifest.Object) (*desiredObject, error)) ([]*desiredObject, error) {
	return parallel.MapAll(objects, func(object *manifest.Object) (*desiredObject, error) {
		want, err := prepare(object)
		return want, objectError(object.ID(), object.Source, err)
	})
}

// prepareObject finds the object's resource, sets its namespace and the release label on a normalized copy, and encodes
// it.
func (a *Applier) prepareObject(rendered *manifest.Object, fromCRDs bool, defined map[schema.GroupVersionKind]cluster.Resource) (*desiredObject, error) {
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
	if !served { // Discovery cannot tell the scope while the API is unavailable, so use that of the last apply.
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
	a.owner().addLabel(object)

	body, err := encodeJSON(object.Object)
	return &desiredObject{
		Object: object, id: object.ID(), resource: resource, fromCRDs: fromCRDs, body: body, hash: fields.Digest(body), warnings: warnings,
	}, err
}

// editableCopy returns a deep copy, except that it shares a CRD's schemas. They are large, and no normalizer changes
// them.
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

// resourcesDefinedBy lists the resources that the CRDs among the objects will serve.
func resourcesDefinedBy(objects []*manifest.Object) map[schema.GroupVersionKind]cluster.Resource {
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

// Digest returns a hash of the objects and hooks that does not depend on their order. Tests are not included.
func (d *Desired) Digest() string {
	var hashes [][]byte
	for _, want := range slices.Concat(d.objects, d.hooks) {
		hashes = append(hashes, []byte(want.hash))
	}
	slices.SortFunc(hashes, bytes.Compare)
	return fields.Digest(hashes...)
}

// TestDigest returns a hash of the tests, or "" if there are none.
func (d *Desired) TestDigest() string {
	if len(d.tests) == 0 {
		return ""
	}
	var bodies [][]byte
	for _, document := range d.testDocuments {
		bodies = append(bodies, document.Object)
	}
	return fields.Digest(bodies...)
}

// Documents returns all objects, hooks and tests in the form in which a revision stores them.
func (d *Desired) Documents() []Document {
	var documents []Document
	for _, want := range slices.Concat(d.objects, d.hooks) {
		documents = append(documents, Document{Source: want.Source, CRD: want.fromCRDs, Object: want.body})
	}
	return append(documents, d.testDocuments...)
}

func encodeTests(tests []*manifest.Object) []Document {
	var documents []Document
	for _, test := range tests {
		if body, err := encodeJSON(test.Object); err == nil {
			documents = append(documents, Document{Source: test.Source, Object: body})
		}
	}
	return documents
}

// Objects returns the release's objects, without hooks. They are not copies.
func (d *Desired) Objects() []*manifest.Object { return objectsOf(d.objects) }

// Hooks returns the hooks, except those that run only as tests. They are not copies.
func (d *Desired) Hooks() []*manifest.Object { return objectsOf(d.hooks) }

func objectsOf(desired []*desiredObject) []*manifest.Object {
	objects := make([]*manifest.Object, len(desired))
	for i, want := range desired {
		objects[i] = want.Object
	}
	return objects
}

// object returns the desired object with that ID, or nil. It may be called on a nil Desired.
func (d *Desired) object(id manifest.ID) *manifest.Object {
	if d == nil || d.byID[id] == nil {
		return nil
	}
	return d.byID[id].Object
}

// encodeJSON returns JSON that is also valid YAML, because the apiserver parses the body of a server-side apply as
// YAML. YAML rejects or folds a few characters that JSON leaves unescaped, so those are escaped here.
func encodeJSON(value any) ([]byte, error) {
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
