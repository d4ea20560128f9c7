package generated

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Some text in a release that Helm installed can never be rendered again: a timestamp, the checksum of a password that
// Helm never stored, or a value that is live only in a transformed form. The release adopts such text, and uses it in
// place of the text that it renders for as long as the rendered text stays the same.

const adoptedPrefix = "stand-in#"

func isAdoptedKey(key string) bool { return strings.HasPrefix(key, adoptedPrefix) }

func (f Field) adoptedKey() string {
	id := f.id()
	return adoptedPrefix + digest(id.Kind, id.Namespace, id.Name, strings.Join(manifest.Segments(f.Path), "\n"))
}

// adopt records, in place, that live replaces the rendered text of a field.
func (s Store) adopt(field Field, rendered, live string) {
	if rendered != "" && live != "" && live != rendered {
		s[field.adoptedKey()] = Value{Content: Content{Text: live, Input: digest(rendered)}}
	}
}

// adoptedEdits returns the edits that set the given texts in the rendered objects, and then replace texts with adopted
// ones.
func (s Store) adoptedEdits(rendered *snapshot, texts map[Field]string) edits {
	changes := edits{}
	for field, text := range texts {
		changes[field] = setTo(text)
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s)), isAdoptedKey) {
		return changes
	}
	candidates := rendered.textsWhere(func(field Field) bool { return field.isPodAnnotation() || field.isConfiguration() })
	maps.Copy(candidates, texts)
	for field, ours := range candidates {
		if adopted, found := s[field.adoptedKey()]; found && adopted.Input == digest(ours) {
			changes[field] = setTo(adopted.Text)
		}
	}
	return changes
}

// withKeptTexts adopts the fields that the chart keeps through lookup, if they hold their values only in a transformed
// form.
func (s Store) withKeptTexts(install *solution, kept map[Field]string) Store {
	next := s.clone()
	for field, uses := range install.trace.byField(install.calls) {
		if live, isKept := kept[field]; isKept && !slices.ContainsFunc(uses, func(u callUse) bool { return !u.Transformed }) {
			delete(next, field.adoptedKey())
			next.adopt(field, install.snapshot().text(field), live)
		}
	}
	return next
}

// adoptUnrepeatable adopts the live timestamps and checksums, so that taking over a release from Helm restarts no pod.
// texts replace the rendered ones.
func (r *resolver) adoptUnrepeatable(ctx context.Context, solved, install *solution, texts map[Field]string, store Store) (Store, error) {
	timed, err := r.clockDependentFields(ctx, solved.pass)
	if err != nil {
		return nil, err
	}
	rendered, dependent := solved.snapshot(), slices.Concat(timed, solved.trace.dependent)
	if install != nil {
		dependent = append(dependent, install.trace.dependent...)
	}
	annotations := slices.DeleteFunc(dependent, func(field Field) bool { return !field.isPodAnnotation() || !rendered.has(field) })
	timestamps := slices.DeleteFunc(timed, func(field Field) bool {
		return !field.isPodAnnotation() && !field.isSecretData() || !looksLikeTimestamp(rendered.text(field))
	})
	live, err := r.readLive(ctx, rendered, slices.Concat(annotations, timestamps))
	if err != nil || len(live.objects) == 0 {
		return store, err
	}

	next := store.clone()
	adopt := func(fields []Field) {
		for _, field := range fields {
			ours, isReplaced := texts[field]
			if !isReplaced {
				ours = rendered.text(field)
			}
			next.adopt(field, ours, live.text(field))
		}
	}
	adopt(timestamps)
	// Helm renders a Secret's template a second time for its checksum, and so sums values that it never stored. Adopt
	// those checksums only if no Secret or ConfigMap changes, since otherwise the pods should restart.
	if changes, err := r.changesConfiguration(ctx, rendered, next); err != nil || changes {
		return next, err
	}
	adopt(annotations)
	return next, nil
}

// clockDependentFields returns the fields that differ in a render at another time. The offset changes every part of a
// date.
func (r *resolver) clockDependentFields(ctx context.Context, base *pass) ([]Field, error) {
	if !base.UsesClock() {
		return nil, nil
	}
	later := base.scenario
	later.clockOffset = 400*24*time.Hour + time.Hour + time.Minute + time.Second
	probe, err := r.probe(ctx, base, later, nil)
	if err != nil {
		return nil, context.Cause(ctx) // A chart that would fail next year is no reason to fail today.
	}
	var fields []Field
	for _, diff := range base.snapshot().differences(probe.snapshot()) {
		fields = append(fields, diff.Field)
	}
	return fields, nil
}

func (r *resolver) changesConfiguration(ctx context.Context, rendered *snapshot, store Store) (bool, error) {
	texts := rendered.textsWhere(Field.isConfiguration)
	live, err := r.readLive(ctx, rendered, sortedFields(texts))
	if err != nil {
		return false, err
	}
	for field, text := range texts {
		if _, isAdopted := store[field.adoptedKey()]; !isAdopted && live.byName[field.Object] != nil && live.text(field) != text {
			return true, nil
		}
	}
	return false, nil
}

func looksLikeTimestamp(text string) bool {
	layers := base64Layers(text)
	return strings.Trim(layers[len(layers)-1], "0123456789-+:./ TZUC") == ""
}
