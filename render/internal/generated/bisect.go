package generated

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxBlocksPerField limits how many blocks of calls are followed for one field. Without it, a hash of a thousand values
// in a ConfigMap would take a thousand probes.
const maxBlocksPerField = 16

// bisect finds which of the suspects each field depends on, for all fields at once, and adds those uses to t.
//
// resolver.trace runs it twice: with all calls as suspects for ordinary fields and for the inputs of calls, and then
// with only the unused calls for pod annotations. fields come from the probe that changed all calls.
//
// The suspects are cut into numbered blocks, whose size is halved at each level. A field keeps as candidates the halves
// of the blocks that changed it. Blocks can share a probe unless some field has both as candidates, so a thousand fields
// that each hash their own password take only two probes for each level.
func (r *resolver) bisect(ctx context.Context, t *trace, base *pass, fields []observation, suspects []*call) error {
	if len(fields) == 0 || len(suspects) == 0 {
		return nil
	}
	candidates, places := map[Field][]int{}, map[Field]Place{}
	// A block of all the calls needs no probe, since fields are the result of that probe.
	inAllCalls := map[Field]map[int]observation{}
	for _, o := range fields {
		inAllCalls[o.Field] = map[int]observation{0: o}
		candidates[o.Field] = []int{0}
		places[o.Field] = o.Place
	}
	var unresolved []callUse
	for size := 1 << bits.Len(uint(len(suspects)-1)); len(candidates) > 0; size /= 2 {
		block := func(number int) []*call { return suspects[number*size : min((number+1)*size, len(suspects))] }
		confirmed := inAllCalls
		if size < len(base.calls) || len(suspects) < len(base.calls) {
			var err error
			confirmed, err = r.testBlocks(ctx, base, candidates, block)
			if err != nil {
				return err
			}
		}
		candidates = map[Field][]int{}
		for _, field := range sortedFields(confirmed) {
			hasTooManyBlocks := size > 1 && len(confirmed[field]) > maxBlocksPerField
			for _, number := range slices.Sorted(maps.Keys(confirmed[field])) {
				o := confirmed[field][number]
				switch {
				case o.probeFailed() || hasTooManyBlocks:
					for _, c := range block(number) {
						unresolved = append(unresolved, callUse{use{Place: places[field]}, c})
					}
				case size == 1:
					t.add(suspects[number].id, useFromObservation(suspects[number], o))
				default:
					candidates[field] = append(candidates[field], 2*number)
					if secondHalfStart := (2*number + 1) * size / 2; secondHalfStart < len(suspects) {
						candidates[field] = append(candidates[field], 2*number+1)
					}
				}
			}
		}
	}

	// Where the search had to stop, assume that the field uses each of its suspects that no other field uses.
	unresolved = slices.DeleteFunc(unresolved, func(u callUse) bool { return len(t.byCall[u.call.id]) > 0 })
	for _, u := range unresolved {
		u.Transformed = true
		t.add(u.call.id, u.use)
	}
	return nil
}

// testBlocks returns for each field the candidate blocks that change it. If a probe fails to render, its blocks count
// as changing the field, with an empty observation.
func (r *resolver) testBlocks(ctx context.Context, base *pass, candidates map[Field][]int, block func(int) []*call) (map[Field]map[int]observation, error) {
	confirmed := map[Field]map[int]observation{}
	for _, batch := range independentBatches(candidates) {
		var changed []*call
		for number := range batch {
			changed = append(changed, block(number)...)
		}
		observations, err := r.observe(ctx, base, changed)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		unexplained := map[Field]observation{}
		for _, o := range observations {
			if !o.isExplained() {
				unexplained[o.Field] = o
			}
		}
		for field, numbers := range candidates {
			o, differs := unexplained[field]
			i := slices.IndexFunc(numbers, func(number int) bool { return batch[number] })
			if i < 0 || !differs && err == nil {
				continue
			}
			if confirmed[field] == nil {
				confirmed[field] = map[int]observation{}
			}
			confirmed[field][numbers[i]] = o
		}
	}
	return confirmed, nil
}

// independentBatches groups the blocks so that no field has two of its candidates in one batch.
func independentBatches(candidates map[Field][]int) []map[int]bool {
	conflicts := map[int][]int{}
	for _, numbers := range candidates {
		for _, number := range numbers {
			conflicts[number] = append(conflicts[number], numbers...)
		}
	}
	var all []map[int]bool
	for _, number := range slices.Sorted(maps.Keys(conflicts)) {
		i := slices.IndexFunc(all, func(batch map[int]bool) bool {
			return !slices.ContainsFunc(conflicts[number], func(other int) bool { return batch[other] })
		})
		if i < 0 {
			i = len(all)
			all = append(all, map[int]bool{})
		}
		all[i][number] = true
	}
	return all
}

// useFromObservation describes how a field uses a call, given a probe in which no other of the field's calls changed.
// For a transformed value, the words that differ become [Place.Derived], which a rollback replaces with the current
// ones.
func useFromObservation(c *call, o observation) use {
	u := use{Place: o.Place, text: o.text}
	if sp, isVisible := findShortValue(c, o); isVisible {
		u.spans = []span{sp}
		u.Surroundings = surroundingsOf(o.text, u.spans, 0)
		u.Form = sp.form
		return u
	}
	spans := differingSpans(o.text, o.revertedText)
	u.Transformed = true
	u.Surroundings = surroundingsOf(o.text, spans, 0)
	for _, sp := range spans {
		u.Derived = append(u.Derived, sp.text)
	}
	return u
}

// findShortValue locates a value that is too short to search for. It is at the position where replacing it with the
// probe's value gives the probe's text.
func findShortValue(c *call, o observation) (span, bool) {
	counterpart, same := o.probe.byID[c.id], commonPrefix(o.text, o.revertedText)
	if counterpart == nil || isPEM(c.Text) { // A PEM block is never short.
		return span{}, false
	}
	for _, v := range variantsOf(c.id, c.Content) {
		sp := span{variant: v, text: v.textOf(c.Content)}
		for sp.start = max(0, same-len(sp.text)); sp.start <= same; sp.start++ {
			if strings.HasPrefix(o.text[sp.start:], sp.text) && o.text[:sp.start]+v.textOf(counterpart.Content)+o.text[sp.end():] == o.revertedText {
				return sp, true
			}
		}
	}
	return span{}, false
}

// differingSpans returns the parts of base that differ in other.
func differingSpans(base, other string) []span {
	lines, otherLines := strings.SplitAfter(base, "\n"), strings.SplitAfter(other, "\n")
	if len(lines) != len(otherLines) {
		if runs := missingRuns(lines, otherLines); len(runs) > 0 {
			return runs
		}
		lines, otherLines = []string{base}, []string{other}
	}
	var spans []span
	offset := 0
	for i, line := range lines {
		if line != otherLines[i] {
			start, end := differingWords(line, otherLines[i])
			spans = append(spans, span{text: line[start:end], start: offset + start})
		}
		offset += len(line)
	}
	return spans
}

// missingRuns returns each run of consecutive lines that other lacks, such as the lines of an indented private key.
func missingRuns(lines, other []string) []span {
	known := sets.New(other...)
	var runs []span
	offset := 0
	for _, line := range lines {
		switch last := len(runs) - 1; {
		case known.Has(line):
		case last >= 0 && runs[last].end() == offset:
			runs[last].text += line
		default:
			runs = append(runs, span{text: line, start: offset})
		}
		offset += len(line)
	}
	return runs
}

// differingWords returns the range in which a differs from b. It widens the range to whole words, since two random
// words may happen to start or end with the same characters.
func differingWords(a, b string) (start, end int) {
	start, end = commonPrefix(a, b), len(a)
	for otherEnd := len(b); end > start && otherEnd > start && a[end-1] == b[otherEnd-1]; otherEnd-- {
		end--
	}
	endsWord := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"':=,;@<>(){}[]`, r) }
	// Only an ASCII separator counts here, so that adding 1 steps over it.
	start = strings.LastIndexFunc(a[:start], func(r rune) bool { return r < unicode.MaxASCII && endsWord(r) }) + 1
	rest := strings.IndexFunc(a[end:]+" ", endsWord)
	end += rest
	// The padding of base64 belongs to its word.
	if padded := strings.TrimLeft(a[end:], "="); strings.IndexFunc(padded+" ", endsWord) == 0 {
		end = len(a) - len(padded)
	}
	return start, end
}

func commonPrefix(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
