package generated

import (
	"context"
	"errors"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/topoform/topoform/render/internal/documents"
)

// A value's place is where it ends up after the post-renderer has renamed, moved and edited the objects. But the
// post-renderer is the user's program, which may be slow or have side effects. So it runs only on a render that is
// expected to be final, and its output for every other render is predicted from that run.

// postRenderRun is the input and the output of one run of the post-renderer.
type postRenderRun struct {
	input, output *documents.Set
	before, after *snapshot
	// byText holds the fields of after by their text. rewritten lists those whose text is nowhere in the input.
	byText    map[string][]Field
	rewritten []Field
}

// solveFinal solves the real scenario, and post-renders the result. The post-renderer runs once, unless its output
// shows that values end up in other fields than expected.
func (s *solver) solveFinal(ctx context.Context, p *pass) (*solution, error) {
	const maxRuns = 4
	regenerateMatched := s.regenerateMatched
	for range maxRuns + 1 {
		solved, err := s.solve(ctx, p)
		if err != nil || s.PostRender == nil || solved.isPostRendered() {
			return solved, err
		}
		p, err = s.postRender(ctx, solved.pass)
		if err != nil {
			return nil, err
		}
		// These were found by the objects' names, which the post-renderer may have changed.
		s.recovered = map[string]Content{}
		s.regenerateMatched = regenerateMatched
	}
	return nil, errors.New("the chart's generated values do not settle: each run of the post-renderer puts them in other places")
}

// postRender returns the pass with the post-renderer's real output, or unchanged if there is no post-renderer.
func (r *resolver) postRender(ctx context.Context, p *pass) (*pass, error) {
	if r.PostRender == nil {
		return p, nil
	}
	if input := p.Rendering.Documents(); r.lastRun == nil || !r.lastRun.input.Equal(input) {
		output, err := r.PostRender(ctx, p.Rendering)
		if err != nil {
			return nil, err
		}
		r.lastRun = &postRenderRun{input: input, output: output}
	}
	final := *p
	final.postRenderRun = r.lastRun
	final.objects = nil
	return &final, nil
}

func (p *pass) isPostRendered() bool {
	return p.postRenderRun != nil && p.postRenderRun.input.Equal(p.Rendering.Documents())
}

// predict returns the fields that the post-renderer would produce for another render. It starts from this run's output,
// and carries over each difference between the two inputs.
func (run *postRenderRun) predict(other *snapshot, namespace string) *snapshot {
	run.index(namespace)
	predicted := &snapshot{byName: map[string]*object{}, guessed: map[Field]bool{}}
	for _, o := range run.after.objects {
		predicted.insert(&object{Object: o.Object, ref: o.ref, name: o.name, fieldTexts: maps.Clone(o.fields()), isPredicted: true})
	}
	for _, diff := range run.before.differences(other) {
		if target, text, found := run.follow(diff); found {
			predicted.byName[target.Object].fieldTexts[target.Path] = text
			predicted.guessed[target] = run.after.text(target) != diff.base
		}
	}
	// Assume that objects and fields which the post-renderer has not seen pass through it unchanged.
	for i, counterpart := range other.counterpartsIn(run.before) {
		o := other.objects[i]
		if image := predicted.byName[o.name]; counterpart == nil && image == nil {
			predicted.insert(o)
		} else if image != nil {
			for path, text := range o.fields() {
				if _, wasGiven := counterpart.fields()[path]; !wasGiven {
					image.fieldTexts[path] = text
				}
			}
		}
	}
	return predicted
}

func (run *postRenderRun) index(namespace string) {
	if run.before != nil {
		return
	}
	run.before, run.after = newSnapshot(run.input.Applied(), namespace), newSnapshot(run.output.Applied(), namespace)
	given := map[string]bool{}
	for _, text := range run.before.textsWhere(anyField) {
		given[text] = true
	}
	texts := run.after.textsWhere(anyField)
	run.byText = map[string][]Field{}
	for _, field := range sortedFields(texts) {
		run.byText[texts[field]] = append(run.byText[texts[field]], field)
		if !given[texts[field]] {
			run.rewritten = append(run.rewritten, field)
		}
	}
}

// follow finds the output field that a differing input field became, and predicts its text. The post-renderer may have
// kept the text, edited it around the part that differs, or turned it into something else under the same key, as when
// it seals a Secret.
func (run *postRenderRun) follow(diff difference) (target Field, text string, found bool) {
	replace := newReplacer(changedParts(diff.base, diff.other))
	isEdited := func(field Field) bool { return replace(run.after.text(field)) != run.after.text(field) }
	hasSameKey := func(field Field) bool { return path.Base(field.Path) == path.Base(diff.Path) }

	kept := run.byText[diff.base]
	if target, found := run.bestMatch(diff.Field, kept, func(field Field) bool { return field.Path == diff.Path }); found {
		return target, diff.other, true
	}
	if target, found := run.bestMatch(diff.Field, run.rewritten, isEdited); found {
		return target, replace(run.after.text(target)), true
	}
	if target, found := run.bestMatch(diff.Field, kept, func(field Field) bool { return !run.before.has(field) }); found {
		return target, diff.other, true
	}
	target, found = run.bestMatch(diff.Field, run.rewritten, func(field Field) bool { return hasSameKey(field) && run.mayBeRenamed(diff.Field, field) })
	return target, digest(diff.other), found
}

// mayBeRenamed reports whether the name of an output object contains that of an input object.
func (run *postRenderRun) mayBeRenamed(given, made Field) bool {
	return strings.Contains(run.after.byName[made.Object].ref.Name, run.before.byName[given.Object].ref.Name)
}

// bestMatch picks, among the matching output fields, the one whose object is most like that of the given input field.
func (run *postRenderRun) bestMatch(given Field, candidates []Field, matches func(Field) bool) (Field, bool) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(field Field) bool { return !matches(field) })
	if len(candidates) == 0 {
		return Field{}, false
	}
	original := run.before.byName[given.Object]
	likeness := func(candidate Field) []int {
		o := run.after.byName[candidate.Object]
		shared, name := 0, math.MinInt
		if run.mayBeRenamed(given, candidate) {
			name = len(original.ref.Name) - len(o.ref.Name) // The less was added to the name, the better.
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

// changedParts returns replacements that turn base into other: one for the whole text, and one for each run of words
// that differs.
func changedParts(base, other string) [][2]string {
	base, other, _ = decodeBoth(base, other)
	pairs := [][2]string{{base, other}}
	if from, to := differingSpans(base, other), differingSpans(other, base); len(from) == len(to) {
		for i := range from {
			pairs = append(pairs, [2]string{from[i].text, to[i].text})
		}
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return pair[0] == "" })
}
