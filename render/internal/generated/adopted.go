package generated

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/topoform/topoform/manifest"
)

// Some live text can never be rendered again: what Helm printed of its own clock, a checksum of a password that
// it never stored, or a value that is live only as a template has transformed it. A release adopts such text in
// place of its own, for as long as its own stays the same.

const adoptedPrefix = "stand-in#"

func isAdoptedKey(key string) bool { return strings.HasPrefix(key, adoptedPrefix) }

func (f Field) adoptedKey() string {
	id := f.id()
	return adoptedPrefix + digest(id.Kind, id.Namespace, id.Name, strings.Join(manifest.Segments(f.Path), "\n"))
}

// adopt changes the store in place.
func (s Store) adopt(field Field, ours, live string) {
	if ours != "" && live != "" && live != ours {
		s[field.adoptedKey()] = Value{Content: Content{Text: live, Input: digest(ours)}}
	}
}

// adoptedEdits returns the edits that give rendered objects some other texts, and then the adopted ones.
func (s Store) adoptedEdits(rendered *snapshot, texts map[Field]string) edits {
	changes := edits{}
	for field, text := range texts {
		changes[field] = setTo(text)
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s)), isAdoptedKey) {
		return changes
	}
	candidates := rendered.all(func(field Field) bool { return field.isPodAnnotation() || field.isConfiguration() })
	maps.Copy(candidates, texts)
	for field, ours := range candidates {
		if adopted, found := s[field.adoptedKey()]; found && adopted.Input == digest(ours) {
			changes[field] = setTo(adopted.Text)
		}
	}
	return changes
}

// withKeptTexts adopts the fields that the chart keeps through lookup, where their values cannot be read back.
func (s Store) withKeptTexts(install *solution, kept map[Field]string) Store {
	next := s.clone()
	for field, arrivals := range install.trace.byField(install.draws) {
		if live, isKept := kept[field]; isKept && !slices.ContainsFunc(arrivals, func(a arrival) bool { return !a.Transformed }) {
			delete(next, field.adoptedKey())
			next.adopt(field, install.snapshot().text(field), live)
		}
	}
	return next
}

// adoptUnrepeatable keeps adoption from restarting any pod. texts are those that replace the rendered ones.
func (r *resolver) adoptUnrepeatable(ctx context.Context, solved, install *solution, texts map[Field]string, store Store) (Store, error) {
	timed, err := r.fieldsOfClock(ctx, solved.pass)
	if err != nil {
		return nil, err
	}
	rendered, dependent := solved.snapshot(), slices.Concat(timed, solved.trace.dependent)
	if install != nil {
		dependent = append(dependent, install.trace.dependent...)
	}
	annotations := slices.DeleteFunc(dependent, func(field Field) bool { return !field.isPodAnnotation() || !rendered.has(field) })
	timestamps := slices.DeleteFunc(timed, func(field Field) bool {
		layers := layersOf(rendered.text(field))
		return !field.isPodAnnotation() && !field.isSecretData() || strings.Trim(layers[len(layers)-1], "0123456789-+:./ TZUC") != ""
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
	// Helm renders a Secret's template again for its checksum, and so draws again. But if what a checksum
	// stands for does change, the pods should restart.
	if changes, err := r.changesConfiguration(ctx, rendered, next); err != nil || changes {
		return next, err
	}
	adopt(annotations)
	return next, nil
}

func (r *resolver) fieldsOfClock(ctx context.Context, base *pass) ([]Field, error) {
	if !base.UsesClock() {
		return nil, nil
	}
	later := base.scenario
	later.later = 400*24*time.Hour + time.Hour + time.Minute + time.Second
	probe, err := r.probe(ctx, base, later, nil)
	if err != nil {
		return nil, context.Cause(ctx) // What a chart does next year is no reason to fail today.
	}
	var fields []Field
	for _, d := range base.snapshot().differences(probe.snapshot()) {
		fields = append(fields, d.Field)
	}
	return fields, nil
}

func (r *resolver) changesConfiguration(ctx context.Context, rendered *snapshot, store Store) (bool, error) {
	texts := rendered.all(Field.isConfiguration)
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
