package generated

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/topoform/topoform/render/internal/documents"
)

// A value's place is where it lands once the post-renderer has renamed, moved and edited objects. But that is a
// program of the user's, which may be slow or have side effects. So it runs only on a render that is thought to
// be final, and what it would make of any other is predicted from that run.

// postRun is what the post-renderer was given, and what it made of that.
type postRun struct {
	input, output *documents.Set
	before, after *snapshot
	// byText holds the fields of after by their text, and written those whose text the program has made up.
	byText  map[string][]Field
	written []Field
}

// solveFinal solves the real scenario, and post-renders the result. That takes one run, unless the run shows
// that values land elsewhere than was thought.
func (s *solver) solveFinal(ctx context.Context, p *pass) (*solution, error) {
	const maxRuns = 4
	anyPicked := s.anyPicked
	for range maxRuns + 1 {
		solved, err := s.solve(ctx, p)
		if err != nil || s.PostRender == nil || solved.isPostRendered() {
			return solved, err
		}
		if p, err = s.postRender(ctx, solved.pass); err != nil {
			return nil, err
		}
		// These went by names that the objects may not have after all.
		s.recovered, s.anyPicked = map[string]Content{}, anyPicked
	}
	return nil, errors.New("the chart's generated values do not settle: each run of the post-renderer puts them in other places")
}

// postRender returns the pass with the post-renderer's own output, if there is one.
func (r *resolver) postRender(ctx context.Context, p *pass) (*pass, error) {
	if r.PostRender == nil {
		return p, nil
	}
	if input := p.Rendering.Documents(); r.lastRun == nil || !r.lastRun.input.Equal(input) {
		output, err := r.PostRender(ctx, p.Rendering)
		if err != nil {
			return nil, err
		}
		r.lastRun = &postRun{input: input, output: output}
	}
	final := *p
	final.run, final.objects = r.lastRun, nil
	return &final, nil
}

func (p *pass) isPostRendered() bool {
	return p.run != nil && p.run.input.Equal(p.Rendering.Documents())
}

// predict returns the fields that the post-renderer would make of another render: those of its output, with
// each change to its input carried over.
func (run *postRun) predict(other *snapshot, namespace string) *snapshot {
	run.index(namespace)
	predicted := &snapshot{byName: map[string]*object{}, guessed: map[Field]bool{}}
	add := func(o *object) { predicted.objects, predicted.byName[o.name] = append(predicted.objects, o), o }
	for _, o := range run.after.objects {
		add(&object{Object: o.Object, ref: o.ref, name: o.name, texts: maps.Clone(o.fields()), isPredicted: true})
	}
	for _, d := range run.before.differences(other) {
		if target, text, found := run.follow(d); found {
			predicted.byName[target.Object].texts[target.Path] = text
			predicted.guessed[target] = run.after.text(target) != d.base
		}
	}
	// What the program has never seen is taken to pass through it as it is.
	for i, twin := range other.twinsIn(run.before) {
		o := other.objects[i]
		if image := predicted.byName[o.name]; twin == nil && image == nil {
			add(o)
		} else if image != nil {
			for path, text := range o.fields() {
				if _, wasGiven := twin.fields()[path]; !wasGiven {
					image.texts[path] = text
				}
			}
		}
	}
	return predicted
}

func (run *postRun) index(namespace string) {
	if run.before != nil {
		return
	}
	run.before, run.after = newSnapshot(run.input.Applied(), namespace), newSnapshot(run.output.Applied(), namespace)
	given := map[string]bool{}
	for _, text := range run.before.all(anyField) {
		given[text] = true
	}
	texts := run.after.all(anyField)
	run.byText = map[string][]Field{}
	for _, field := range sortedFields(texts) {
		run.byText[texts[field]] = append(run.byText[texts[field]], field)
		if !given[texts[field]] {
			run.written = append(run.written, field)
		}
	}
}

// follow finds the field of the output that a field of the input has become, and the text that it would have
// if that one differed. The program may have kept the text, edited it around the part that differs, or turned
// it into something else under the same key, as when it seals a Secret.
func (run *postRun) follow(d difference) (target Field, text string, found bool) {
	replace := replacer(changedParts(d.base, d.other))
	isEdited := func(field Field) bool { return replace(run.after.text(field)) != run.after.text(field) }
	hasSameKey := func(field Field) bool { return path.Base(field.Path) == path.Base(d.Path) }

	kept := run.byText[d.base]
	if target, found = run.likeliest(d.Field, kept, func(field Field) bool { return field.Path == d.Path }); found {
		return target, d.other, true
	}
	if target, found = run.likeliest(d.Field, run.written, isEdited); found {
		return target, replace(run.after.text(target)), true
	}
	if target, found = run.likeliest(d.Field, kept, func(field Field) bool { return !run.before.has(field) }); found {
		return target, d.other, true
	}
	target, found = run.likeliest(d.Field, run.written, func(field Field) bool { return hasSameKey(field) && run.mayBeSame(d.Field, field) })
	return target, digest(d.other), found
}

// mayBeSame reports whether an object of the output has the name of one of the input, or one made from it.
func (run *postRun) mayBeSame(given, made Field) bool {
	return strings.Contains(run.after.byName[made.Object].ref.Name, run.before.byName[given.Object].ref.Name)
}

// likeliest picks, of the candidates that match, the one whose object is most like that of the given field.
func (run *postRun) likeliest(given Field, candidates []Field, matches func(Field) bool) (Field, bool) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(field Field) bool { return !matches(field) })
	if len(candidates) == 0 {
		return Field{}, false
	}
	original := run.before.byName[given.Object]
	likeness := func(candidate Field) []int {
		o, shared, name := run.after.byName[candidate.Object], 0, -1<<16
		if run.mayBeSame(given, candidate) {
			name = len(original.ref.Name) - len(o.ref.Name) // The shorter a prefix, the likelier.
		}
		for path, text := range original.fields() {
			if o.fields()[path] == text {
				shared++
			}
		}
		return []int{name, shared}
	}
	return slices.MaxFunc(candidates, func(a, b Field) int { return slices.Compare(likeness(a), likeness(b)) }), true
}

// changedParts pairs a text with another, and each run of words in which they differ with its counterpart.
func changedParts(base, other string) [][2]string {
	base, other, _ = peel(base, other)
	pairs := [][2]string{{base, other}}
	if from, to := differingSpans(base, other), differingSpans(other, base); len(from) == len(to) {
		for i := range from {
			pairs = append(pairs, [2]string{from[i].text, to[i].text})
		}
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" })
}
