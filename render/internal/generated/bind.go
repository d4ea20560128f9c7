package generated

import (
	"context"
	"slices"
)

// binding is the value that belongs to a draw. With none that is known, the draw makes a new one.
type binding struct {
	start
	// key is that of the remembered value which the draw continues, if any, even when it replaces its content.
	key                    string
	recovered, regenerated bool
}

// agrees reports whether the draw was rendered as it is bound.
func (b binding) agrees(d *draw) bool {
	switch {
	case !b.known:
		return !d.start.known
	case b.fixed:
		return d.Content == b.Content
	}
	return d.start.Content == b.Content
}

// binder decides the bindings of one round.
type binder struct {
	*solver
	pass     *pass
	trace    *trace
	arrivals map[Field][]arrival

	bindings map[string]binding
	// claimed holds the keys that a draw continues.
	claimed map[string]bool
}

// bind gives each draw the first of these that it has:
//
//  1. A new value, if it is to be regenerated.
//  2. The value that the chart keeps in its place through lookup.
//  3. The value that is remembered in its place.
//  4. The value that is live in its place.
//  5. The value that was formerly in its place.
//  6. The value of the same origin, if that has no place left: its object has been renamed.
//  7. A new value.
func (s *solver) bind(ctx context.Context, p *pass, t *trace) (map[string]binding, error) {
	b := &binder{solver: s, pass: p, trace: t, arrivals: t.byField(p.draws), bindings: map[string]binding{}, claimed: map[string]bool{}}
	b.bindByPlace()
	b.bindRegenerated()
	b.bindKept()

	var wanted []Field
	for _, d := range b.unbound() {
		for _, l := range t.byDraw[d.id] {
			wanted = append(wanted, l.Field)
		}
	}
	live, err := s.readLive(ctx, p.snapshot(), wanted)
	if err != nil {
		return nil, err
	}
	b.bindLive(live)
	b.bindByFormerPlace(live)
	b.bindByOrigin()
	for _, d := range b.unbound() {
		b.bindings[d.id] = binding{}
	}
	return b.bindings, nil
}

func (b *binder) unbound() []*draw {
	return slices.DeleteFunc(slices.Clone(b.pass.draws), func(d *draw) bool {
		_, isBound := b.bindings[d.id]
		return isBound
	})
}

func (b *binder) bindTo(d *draw, key string) {
	b.bindings[d.id], b.claimed[key] = binding{start: start{Content: b.store[key].Content, known: true}, key: key}, true
}

// match is a remembered value in a field where a draw lands.
type match struct {
	arrival
	occupant occupant
}

// matches lists, for each draw, the values that are remembered where it lands, the surest first.
func (b *binder) matches(former bool) map[string][]match {
	occupants, matches := b.store.occupants(former), map[string][]match{}
	for _, field := range sortedFields(b.arrivals) {
		arrivals := b.arrivals[field]
		for i, j := range pair(occupantsOf(arrivals), occupants[field]) {
			matches[arrivals[i].draw.id] = append(matches[arrivals[i].draw.id], match{arrivals[i], occupants[field][j]})
		}
	}
	for _, list := range matches {
		slices.SortStableFunc(list, func(x, y match) int { return b.doubt(x) - b.doubt(y) })
	}
	return matches
}

// doubt ranks the values that a chart now copies into each other's places. Only one can stay.
func (b *binder) doubt(m match) int {
	doubt := 0
	for _, reason := range []bool{b.picks(m.Field), m.Transformed, !m.isSecretData(), m.occupant.Origin != m.draw.Origin} {
		doubt *= 2
		if reason {
			doubt++
		}
	}
	return doubt
}

// bindByPlace may give one value to several draws: those are places that the chart used to copy it to.
func (b *binder) bindByPlace() {
	for _, matches := range b.matches(false) {
		b.bindTo(matches[0].draw, matches[0].occupant.key)
	}
}

// bindKept follows a value that was changed by hand, under a chart that reads it back.
func (b *binder) bindKept() {
	if len(b.kept) == 0 {
		return
	}
	draws := slices.DeleteFunc(slices.Clone(b.pass.draws), func(d *draw) bool { return b.bindings[d.id].regenerated })
	for id, content := range b.recoverContents(draws, func(field Field) string { return b.kept[field] }) {
		key := b.bindings[id].key
		b.bindings[id] = binding{start: start{Content: content, known: true, fixed: true}, key: key, recovered: true}
	}
}

func (b *binder) bindLive(live *snapshot) {
	unbound := b.unbound()
	found := b.recoverContents(unbound, live.text)
	if len(found) == 0 {
		return
	}
	byText := b.store.keysByText()
	for _, d := range unbound {
		content, isFound := found[d.id]
		if !isFound {
			continue
		}
		key := byText[content.Text]
		// The text around a value can mislead, and this one is known to be its neighbour's.
		if b.claimed[key] && slices.ContainsFunc(b.trace.byDraw[d.id], func(l landing) bool {
			return b.store[key].hasPlace(func(field Field) bool { return field == l.Field })
		}) {
			continue
		}
		if key == "" || b.claimed[key] || b.store[key].hasPlace(b.pass.snapshot().has) {
			key = ""
		} else {
			b.claimed[key] = true
		}
		b.bindings[d.id] = binding{start: start{Content: content, known: true}, key: key, recovered: true}
	}
}

// bindByFormerPlace takes a value back, unless that would share it with another place. It is shared already
// if the field is still live as it was, after an apply that did not finish.
func (b *binder) bindByFormerPlace(live *snapshot) {
	matches := b.matches(true)
	for _, d := range b.unbound() {
		for _, m := range matches[d.id] {
			key := m.occupant.key
			if b.isFree(key) || digest(live.text(m.Field)) == m.occupant.Digest {
				b.bindTo(d, key)
				break
			}
		}
	}
}

// bindByOrigin also serves the draws that land nowhere, whose values may yet show in a checksum.
func (b *binder) bindByOrigin() {
	for _, d := range b.unbound() {
		key, lands := b.guess(d), len(b.trace.byDraw[d.id]) > 0
		value := b.store[key]
		switch {
		case key == "" || b.claimed[key] || value.shape() != d.shape():
		case !lands:
			b.bindTo(d, key)
		case !b.isFree(key) || !value.isFormat1() && value.Function != d.Function:
		case value.isFormat1() && d.inUnnamedItem && len(value.Places) > 0:
			// A path of format 1 does not tell which item a value was drawn for.
		default:
			b.bindTo(d, key)
		}
	}
}

// isFree reports whether a value is needed in none of its places.
func (b *binder) isFree(key string) bool {
	return !b.claimed[key] && !b.store[key].hasPlace(b.pass.snapshot().has)
}

func (s Store) keysByText() map[string]string {
	byText := map[string]string{}
	for _, key := range s.keys() {
		byText[s[key].Text] = key
	}
	return byText
}
