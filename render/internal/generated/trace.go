package generated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// landing is a field that depends on a draw.
type landing struct {
	Place
	// text is the field's within its layers of base64, and holes are where a visible value stands in that.
	text  string
	holes []hole
	// via is set where the draw lands only as the input of another, as a password does in its hash.
	via *draw
}

// trace tells where the draws of a render land.
type trace struct {
	byDraw map[string][]landing
	// dependent lists the fields that depend on any draw. That includes checksums, in which none lands.
	dependent []Field
}

// inputObject is the object of the fields that stand for the inputs of draws. Their paths are the draws' IDs.
const inputObject = ""

// observation is a field that differs in a probe.
type observation struct {
	Place
	// base and restored are its two texts within their layers of base64. In restored, the values that are
	// visible in the probe have been changed back, and holes tells where. What still differs is transformed.
	base, restored string
	holes          []hole
	probe          *pass
}

func (o observation) isExplained() bool { return o.base == o.restored }

// trace finds where each draw lands. One probe shows which fields depend on any draw, and mostly its values
// can be seen in them. Only fields that have transformed a value take more probes.
func (r *resolver) trace(ctx context.Context, base *pass) (*trace, error) {
	t := &trace{byDraw: map[string][]landing{}}
	if len(base.draws) == 0 {
		return t, nil
	}
	observations, err := r.observe(ctx, base, base.draws)
	if err != nil && !r.probesWithSymbols {
		r.probesWithSymbols = true // The chart may insist on them.
		observations, err = r.observe(ctx, base, base.draws)
	}
	if err != nil {
		// The chart cannot be rendered with other values, so only what is visible can be known.
		t.byDraw = base.snapshot().search(base.contents())
		t.order(base.draws)
		return t, context.Cause(ctx)
	}

	var unexplained, checksums []observation
	for _, o := range observations {
		if o.Object != inputObject {
			t.dependent = append(t.dependent, o.Field)
		}
		for id, l := range visibleLandings(o.Place, o.restored, o.holes) {
			t.byDraw[id] = append(t.byDraw[id], l.in(o.base))
		}
		switch {
		case o.isExplained():
		case o.isPodAnnotation():
			checksums = append(checksums, o)
		default:
			unexplained = append(unexplained, o)
		}
	}
	t.addVisibleInBase(base, unexplained)
	if err := r.bisect(ctx, t, base, unexplained, base.draws); err != nil {
		return nil, err
	}
	// A pod's checksum follows values that belong elsewhere. It is the place only of those that have no other.
	homeless := slices.DeleteFunc(slices.Clone(base.draws), func(d *draw) bool { return len(t.byDraw[d.id]) > 0 })
	if err := r.bisect(ctx, t, base, checksums, homeless); err != nil {
		return nil, err
	}
	t.followInputs(base)
	t.order(base.draws)
	return t, nil
}

// addVisibleInBase finds the values that a probe has not drawn at all, since other values sent it another way:
// some templates draw again until a password meets a policy.
func (t *trace) addVisibleInBase(base *pass, unexplained []observation) {
	if len(unexplained) == 0 {
		return
	}
	contents := base.contents()
	maps.DeleteFunc(contents, func(_ string, content Content) bool { return len(content.Text) < unmistakable })
	x := newIndex(contents)
	for _, o := range unexplained {
		for id, l := range visibleLandings(o.Place, o.base, x.find(o.base)) {
			t.add(id, l)
		}
	}
}

// observe renders a probe in which some draws have other values.
func (r *resolver) observe(ctx context.Context, base *pass, changed []*draw) ([]observation, error) {
	probe, err := r.probe(ctx, base, base.scenario, changed)
	if err != nil {
		return nil, err
	}
	differences, others := base.snapshot().differences(probe.snapshot()), map[string]Content{}
	for _, d := range base.draws {
		twin := probe.byID[d.id]
		if twin == nil {
			continue
		}
		if twin.Content != d.Content {
			others[d.id] = twin.Content
		}
		if twin.input != d.input {
			differences = append(differences, difference{Field{inputObject, d.id}, d.input, twin.input})
		}
	}

	x := newIndex(others)
	observations := make([]observation, len(differences))
	for i, d := range differences {
		text, other, layers := peel(d.base, d.other)
		o := observation{Place: Place{Field: d.Field, Digest: digest(d.base), Layers: layers}, base: text, probe: probe}
		o.restored, o.holes = refill(other, x.find(other), func(p part) string { return p.in(base.byID[p.owner].Content) })
		observations[i] = o
	}
	return observations, nil
}

// refill puts other text into the holes of a text, and returns it with the holes as they now stand.
func refill(text string, holes []hole, filling func(part) string) (string, []hole) {
	var filled strings.Builder
	moved, copied := make([]hole, len(holes)), 0
	for i, h := range holes {
		filled.WriteString(text[copied:h.start])
		moved[i], copied = hole{h.part, filling(h.part), filled.Len()}, h.end()
		filled.WriteString(moved[i].text)
	}
	return filled.String() + text[copied:], moved
}

// in returns a visible landing with its holes as they stand in another text of its field.
func (l landing) in(text string) landing {
	if text == l.text {
		return l
	}
	var holes []hole
	for _, h := range l.holes {
		if !strings.HasPrefix(text[min(h.start, len(text)):], h.text) {
			h.start = strings.Index(text, h.text)
		}
		if h.start >= 0 {
			holes = append(holes, h)
		}
	}
	l.text, l.holes = text, holes
	return l
}

// add notes a landing, unless the draw has one in that field. A value can be both visible and transformed there.
func (t *trace) add(id string, l landing) {
	landings := t.byDraw[id]
	if i := slices.IndexFunc(landings, func(other landing) bool { return other.Field == l.Field }); i >= 0 {
		landings[i].Derived = append(landings[i].Derived, l.Derived...)
		return
	}
	t.byDraw[id] = append(landings, l)
}

// followInputs makes a draw that lands in the input of another land wherever that one does.
func (t *trace) followInputs(base *pass) {
	// A value is drawn before any that is made from it, so from the last to the first each chain is followed whole.
	for _, d := range slices.Backward(base.draws) {
		landings := t.byDraw[d.id]
		t.byDraw[d.id] = slices.DeleteFunc(slices.Clone(landings), func(l landing) bool { return l.Object == inputObject })
		for _, input := range landings {
			if input.Object != inputObject {
				continue
			}
			for _, l := range t.byDraw[input.Path] {
				if l.Object != inputObject {
					place := Place{Field: l.Field, Digest: l.Digest, Label: l.Label, Transformed: true}
					t.add(d.id, landing{Place: place, via: base.byID[input.Path]})
				}
			}
		}
	}
}

// order numbers the landings that have their field and their site in common.
func (t *trace) order(draws []*draw) {
	type group struct {
		Field
		site string
	}
	groups := map[group][]*landing{}
	for _, d := range draws {
		for i, l := range t.byDraw[d.id] {
			groups[group{l.Field, d.Site}] = append(groups[group{l.Field, d.Site}], &t.byDraw[d.id][i])
		}
	}
	for _, landings := range groups {
		for i := 0; i < len(landings) && len(landings) > 1; i++ {
			landings[i].Order = fmt.Sprint(i+1, "/", len(landings))
		}
	}
}

func (t *trace) isOnlyInChecksums(d *draw) bool {
	landings := t.byDraw[d.id]
	return len(landings) > 0 && !slices.ContainsFunc(landings, func(l landing) bool { return !l.isPodAnnotation() || !l.Transformed })
}

// arrival is a landing with its draw.
type arrival struct {
	landing
	draw *draw
}

// byField lists the landings in each field, in the order of their draws.
func (t *trace) byField(draws []*draw) map[Field][]arrival {
	arrivals := map[Field][]arrival{}
	for _, d := range draws {
		for _, l := range t.byDraw[d.id] {
			arrivals[l.Field] = append(arrivals[l.Field], arrival{l, d})
		}
	}
	return arrivals
}
