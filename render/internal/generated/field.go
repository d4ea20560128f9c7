package generated

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/tree"
)

// Ref holds the arguments of a lookup.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

// object returns a name for the object that does not depend on its API version, as in Deployment.apps/shop/web.
func (r Ref) object() string {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind().String() + "/" + r.Namespace + "/" + r.Name
}

func (r Ref) isConfiguration() bool {
	return r.APIVersion == "v1" && (r.Kind == "Secret" || r.Kind == "ConfigMap")
}

func (r Ref) id() manifest.ID { return manifest.ID{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name} }

// Field is one field of one object.
type Field struct {
	Object string `json:"object"`
	// Path is a JSON pointer, except that a list's entry is identified by its name. A list of unnamed entries counts as
	// one field, since an index does not identify an entry.
	Path string `json:"field"`
}

func (f Field) id() manifest.ID {
	kind, rest, _ := strings.Cut(f.Object, "/")
	kind, _, _ = strings.Cut(kind, ".")
	namespace, name, _ := strings.Cut(rest, "/")
	return manifest.ID{Kind: kind, Namespace: namespace, Name: name}
}

func (f Field) compare(other Field) int {
	return cmp.Or(strings.Compare(f.Object, other.Object), strings.Compare(f.Path, other.Path))
}

func (f Field) isSecretData() bool {
	return strings.HasPrefix(f.Object, "Secret/") && strings.HasPrefix(f.Path, "/data/")
}

func (f Field) isConfiguration() bool {
	return f.isSecretData() || strings.HasPrefix(f.Object, "ConfigMap/") && strings.HasPrefix(f.Path, "/data/")
}

func (f Field) isPodAnnotation() bool {
	return strings.Contains(f.Path, "template/metadata/annotations/")
}

func sortedFields[V any](byField map[Field]V) []Field {
	return slices.SortedFunc(maps.Keys(byField), Field.compare)
}

// snapshot is a set of objects, viewed as fields with text.
type snapshot struct {
	objects []*object
	// byName has the last object of each name. A hook and an ordinary object can share a name.
	byName map[string]*object
	// guessed marks the fields of a predicted snapshot that are known to change, but whose new text is uncertain.
	guessed map[Field]bool
}

type object struct {
	*manifest.Object
	ref  Ref
	name string
	// fieldTexts is filled on demand, since most objects use no generated value.
	fieldTexts map[string]string
	// isPredicted is set if only fieldTexts is valid, and Object comes from another render.
	isPredicted bool
}

// newSnapshot leaves out the objects that have no name. Those without a namespace are filed under the given one.
func newSnapshot(objects []*manifest.Object, namespace string) *snapshot {
	s := &snapshot{byName: map[string]*object{}}
	for _, o := range objects {
		if ref := (Ref{o.GetAPIVersion(), o.GetKind(), cmp.Or(o.GetNamespace(), namespace), o.GetName()}); ref.Name != "" {
			s.add(ref, o)
		}
	}
	return s
}

func (s *snapshot) add(ref Ref, o *manifest.Object) {
	s.insert(&object{Object: o, ref: ref, name: ref.object()})
}

func (s *snapshot) insert(o *object) {
	s.objects = append(s.objects, o)
	s.byName[o.name] = o
}

// text returns "" for a field that does not exist.
func (s *snapshot) text(field Field) string { return s.byName[field.Object].fields()[field.Path] }

func (s *snapshot) has(field Field) bool {
	_, found := s.byName[field.Object].fields()[field.Path]
	return found
}

// isScalar reports whether a field is a single scalar, and not a list of unnamed entries.
func (s *snapshot) isScalar(field Field) bool {
	text, isWhole := s.text(field), false
	editAt(s.byName[field.Object].AsStored().Clone().Object, manifest.Segments(field.Path), func(scalar string) string {
		isWhole = isWhole || scalar == text
		return scalar
	})
	return isWhole
}

// textsWhere returns the text of every field that matches.
func (s *snapshot) textsWhere(matches func(Field) bool) map[Field]string {
	texts := map[Field]string{}
	for _, o := range s.objects {
		for path, text := range o.fields() {
			if field := (Field{o.name, path}); matches(field) {
				texts[field] = text
			}
		}
	}
	return texts
}

// fields returns the text of each field by its path. A nil object has none.
func (o *object) fields() map[string]string {
	if o == nil {
		return nil
	}
	if o.fieldTexts == nil {
		o.fieldTexts = map[string]string{}
		addFields(o.fieldTexts, "", o.AsStored().Object)
	}
	return o.fieldTexts
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func addFields(texts map[string]string, path string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			addFields(texts, path+"/"+pointerEscapes.Replace(key), item)
		}
	case []any:
		if slices.ContainsFunc(value, func(item any) bool { return entryName(item) == "" }) {
			texts[path] = listText(value)
			return
		}
		for _, item := range value {
			addFields(texts, path+"/"+pointerEscapes.Replace(entryName(item)), item)
		}
	default:
		texts[path] = fmt.Sprint(value)
	}
}

func entryName(item any) string {
	entry, _ := item.(map[string]any)
	name, _ := entry["name"].(string)
	return name
}

// listText prints each entry of a list on one line, so that the entry's other fields become the Surroundings of a value in it.
func listText(list []any) string {
	lines := make([]string, len(list))
	for i, entry := range list {
		var words []string
		for path, value := range tree.Scalars(entry) {
			words = append(words, strings.Join(path, ".")+"="+fmt.Sprint(value))
		}
		slices.Sort(words)
		lines[i] = strings.Join(words, "\t")
	}
	return strings.Join(lines, "\n")
}

// difference is a field whose text differs between two snapshots.
type difference struct {
	Field
	base, other string
}

// differences lists the fields of s that have other text in another render of the same chart.
func (s *snapshot) differences(other *snapshot) []difference {
	var found []difference
	for i, counterpart := range s.counterpartsIn(other) {
		o := s.objects[i]
		if counterpart != nil && !o.isPredicted && !counterpart.isPredicted && reflect.DeepEqual(o.Object.Object, counterpart.Object.Object) {
			continue
		}
		for _, path := range slices.Sorted(maps.Keys(o.fields())) {
			if text, otherText := o.fields()[path], counterpart.fields()[path]; text != otherText {
				found = append(found, difference{Field{o.name, path}, text, otherText})
			}
		}
	}
	return found
}

// counterpartsIn finds each object in another render, or nil. It goes by name, or else by kind and template, since a
// name may itself be generated.
func (s *snapshot) counterpartsIn(other *snapshot) []*object {
	queueOf := func(o *object, in *snapshot) string {
		if in.byName[o.name] != nil {
			return o.name
		}
		return o.ref.Kind + " " + o.Source
	}
	queues := map[string][]*object{}
	for _, o := range other.objects {
		queues[queueOf(o, s)] = append(queues[queueOf(o, s)], o)
	}
	counterparts := make([]*object, len(s.objects))
	for i, o := range s.objects {
		if queue := queues[queueOf(o, other)]; len(queue) > 0 {
			counterparts[i] = queue[0]
			queues[queueOf(o, other)] = queue[1:]
		}
	}
	return counterparts
}

// edits holds a function for each field to change. For a list of unnamed entries, the function is called for each
// scalar.
type edits map[Field]func(text string) string

func setTo(text string) func(string) string { return func(string) string { return text } }

// apply returns the objects with the edits made. It does not change the given objects.
func (e edits) apply(objects []*manifest.Object, namespace string) []*manifest.Object {
	byObject := map[string][]Field{}
	for field := range e {
		byObject[field.Object] = append(byObject[field.Object], field)
	}
	edited := map[*manifest.Object]*manifest.Object{}
	for _, o := range newSnapshot(objects, namespace).objects {
		if len(byObject[o.name]) == 0 {
			continue
		}
		copied := o.AsStored().Clone()
		for _, field := range byObject[o.name] {
			editAt(copied.Object, manifest.Segments(field.Path), e[field])
		}
		edited[o.Object] = copied
	}
	result := make([]*manifest.Object, len(objects))
	for i, o := range objects {
		result[i] = cmp.Or(edited[o], o)
	}
	return result
}

// editAt changes maps and lists in place, and returns the new value.
func editAt(value any, path []string, edit func(string) string) any {
	if len(path) == 0 {
		if number, isNumber := value.(int64); isNumber {
			if edited, err := strconv.ParseInt(edit(strconv.FormatInt(number, 10)), 10, 64); err == nil {
				return edited
			}
		}
		return tree.ReplaceText(value, edit)
	}
	switch value := value.(type) {
	case map[string]any:
		if item, found := value[path[0]]; found {
			value[path[0]] = editAt(item, path[1:], edit)
		}
	case []any:
		for _, item := range value {
			if entryName(item) == path[0] {
				editAt(item, path[1:], edit)
			}
		}
	}
	return value
}
