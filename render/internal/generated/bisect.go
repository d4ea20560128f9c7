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

// maxDependencies is how many blocks of draws are followed in a field that has transformed them. To follow a checksum
// of a thousand values would take a thousand probes.
const maxDependencies = 16

// bisect finds which of the suspects each field depends on, for all fields at once.
//
// The suspects are cut into blocks, which are halved at each level. A field keeps the blocks that change it.
// Blocks that no field has both of can share a probe, so a thousand fields that each hash their own password
// take two probes a level.
func (r *resolver) bisect(ctx context.Context, t *trace, base *pass, fields []observation, suspects []*draw) error {
	if len(fields) == 0 || len(suspects) == 0 {
		return nil
	}
	candidates, places := map[Field][]int{}, map[Field]Place{}
	for _, o := range fields {
		candidates[o.Field], places[o.Field] = []int{0}, o.Place
	}
	var vague []arrival
	for size := 1 << bits.Len(uint(len(suspects)-1)); len(candidates) > 0; size /= 2 {
		block := func(number int) []*draw { return suspects[number*size : min((number+1)*size, len(suspects))] }
		confirmed, err := r.testBlocks(ctx, base, candidates, block)
		if err != nil {
			return err
		}
		candidates = map[Field][]int{}
		for _, field := range sortedFields(confirmed) {
			for _, number := range slices.Sorted(maps.Keys(confirmed[field])) {
				switch o := confirmed[field][number]; {
				case o.probe == nil || size > 1 && len(confirmed[field]) > maxDependencies:
					for _, d := range block(number) {
						vague = append(vague, arrival{landing{Place: places[field]}, d})
					}
				case size == 1:
					t.add(suspects[number].id, landingOf(suspects[number], o))
				default:
					candidates[field] = append(candidates[field], 2*number)
					if (2*number+1)*size/2 < len(suspects) {
						candidates[field] = append(candidates[field], 2*number+1)
					}
				}
			}
		}
	}

	// Where the search had to stop, a suspect that has landed nowhere else may well be in the field.
	vague = slices.DeleteFunc(vague, func(a arrival) bool { return len(t.byDraw[a.draw.id]) > 0 })
	for _, a := range vague {
		a.Transformed = true
		t.add(a.draw.id, a.landing)
	}
	return nil
}

// testBlocks returns those of each field's candidates that change it. Where a probe fails, its blocks count
// as changing the field, with an empty observation.
func (r *resolver) testBlocks(ctx context.Context, base *pass, candidates map[Field][]int, block func(int) []*draw) (map[Field]map[int]observation, error) {
	confirmed := map[Field]map[int]observation{}
	for _, batch := range batches(candidates) {
		var changed []*draw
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

// batches groups blocks so that no field has two of its candidates in one batch.
func batches(candidates map[Field][]int) []map[int]bool {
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
			i, all = len(all), append(all, map[int]bool{})
		}
		all[i][number] = true
	}
	return all
}

// landingOf describes a field in which nothing differs but for one draw.
func landingOf(d *draw, o observation) landing {
	l := landing{Place: o.Place, text: o.base}
	if h, isVisible := findShort(d, o); isVisible {
		l.holes, l.Label, l.Form = []hole{h}, labelOf(o.base, []hole{h}, 0), h.form
		return l
	}
	spans := differingSpans(o.base, o.restored)
	l.Transformed, l.Label = true, labelOf(o.base, spans, 0)
	for _, span := range spans {
		l.Derived = append(l.Derived, span.text)
	}
	return l
}

// findShort finds a value that is too short to be searched for: it stands where the probe has its own.
func findShort(d *draw, o observation) (hole, bool) {
	twin, same := o.probe.byID[d.id], commonPrefix(o.base, o.restored)
	if twin == nil || isPEM(d.Text) {
		return hole{}, false
	}
	for _, p := range partsOf(d.id, d.Content) {
		h := hole{part: p, text: p.in(d.Content)}
		for h.start = max(0, same-len(h.text)); h.start <= same; h.start++ {
			if strings.HasPrefix(o.base[h.start:], h.text) && o.base[:h.start]+p.in(twin.Content)+o.base[h.end():] == o.restored {
				return h, true
			}
		}
	}
	return hole{}, false
}

// differingSpans returns the parts of base that differ in other.
func differingSpans(base, other string) []hole {
	lines, otherLines := strings.SplitAfter(base, "\n"), strings.SplitAfter(other, "\n")
	if len(lines) != len(otherLines) {
		if runs := missingRuns(lines, otherLines); len(runs) > 0 {
			return runs
		}
		lines, otherLines = []string{base}, []string{other}
	}
	var spans []hole
	offset := 0
	for i, line := range lines {
		if line != otherLines[i] {
			start, end := differingWords(line, otherLines[i])
			spans = append(spans, hole{text: line[start:end], start: offset + start})
		}
		offset += len(line)
	}
	return spans
}

// missingRuns returns each run of lines that other lacks, as those of an indented key.
func missingRuns(lines, other []string) []hole {
	known := sets.New(other...)
	var runs []hole
	offset := 0
	for _, line := range lines {
		switch last := len(runs) - 1; {
		case known.Has(line):
		case last >= 0 && runs[last].end() == offset:
			runs[last].text += line
		default:
			runs = append(runs, hole{text: line, start: offset})
		}
		offset += len(line)
	}
	return runs
}

// differingWords widens a difference to whole words, since two random words may start or end alike.
func differingWords(a, b string) (start, end int) {
	start, end = commonPrefix(a, b), len(a)
	for otherEnd := len(b); end > start && otherEnd > start && a[end-1] == b[otherEnd-1]; otherEnd-- {
		end--
	}
	endsWord := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"':=,;@<>(){}[]`, r) }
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
