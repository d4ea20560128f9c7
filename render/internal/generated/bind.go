package generated

import (
	"context"
	"slices"
)

// binding is the value that belongs to a call. If that is not known, the call generates a new one.
type binding struct {
	assignment
	// key is the Store's key for the value that the call inherits or regenerates. It is empty for a new value.
	key                    string
	recovered, regenerated bool
}

// isSatisfiedBy reports whether the call was rendered with the value that it is bound to.
func (b binding) isSatisfiedBy(c *call) bool {
	switch {
	case !b.known:
		return !c.assigned.known
	case b.keptByChart:
		return c.Content == b.Content
	}
	return c.assigned.Content == b.Content
}

// binder decides the bindings of one round.
type binder struct {
	*solver
	pass        *pass
	trace       *trace
	usesByField map[Field][]callUse

	bindings map[string]binding
	// claimed holds the keys of the Store that are already bound to a call.
	claimed map[string]bool
}

// bind gives each call the first of these that exists:
//
//  1. A new value, if it is to be regenerated.
//  2. The value that the chart keeps in its place through lookup.
//  3. The value that is remembered in its place.
//  4. The value that is live in its place.
//  5. The value that was formerly in its place.
//  6. The value of the same origin, if none of its places is rendered any more, as when an object is renamed.
//  7. A new value.
func (s *solver) bind(ctx context.Context, p *pass, t *trace) (map[string]binding, error) {
	b := &binder{solver: s, pass: p, trace: t, usesByField: t.byField(p.calls), bindings: map[string]binding{}, claimed: map[string]bool{}}
	b.bindByPlace()
	b.bindRegenerated()
	b.bindKept()

	var wanted []Field
	for _, c := range b.unbound() {
		for _, u := range t.byCall[c.id] {
			wanted = append(wanted, u.Field)
		}
	}
	live, err := s.readLive(ctx, p.snapshot(), wanted)
	if err != nil {
		return nil, err
	}
	b.bindLive(live)
	b.bindByFormerPlace(live)
	b.bindByOrigin()
	for _, c := range b.unbound() {
		b.bindings[c.id] = binding{}
	}
	return b.bindings, nil
}

func (b *binder) unbound() []*call {
	return slices.DeleteFunc(slices.Clone(b.pass.calls), func(c *call) bool {
		_, isBound := b.bindings[c.id]
		return isBound
	})
}

func (b *binder) bindTo(c *call, key string) {
	b.bindings[c.id] = binding{assignment: assignment{Content: b.store[key].Content, known: true}, key: key}
	b.claimed[key] = true
}

// placeMatch pairs the use of a call with the value that is stored for the same field.
type placeMatch struct {
	callUse
	stored fieldValue
}

// matchesByCall lists for each call the values that are stored for the fields that use it, with the best match first.
func (b *binder) matchesByCall(former bool) map[string][]placeMatch {
	stored, matches := b.store.valuesByField(former), map[string][]placeMatch{}
	for _, field := range sortedFields(b.usesByField) {
		uses := b.usesByField[field]
		for i, j := range matchValues(fieldValuesOf(uses), stored[field]) {
			matches[uses[i].call.id] = append(matches[uses[i].call.id], placeMatch{uses[i], stored[field][j]})
		}
	}
	for _, list := range matches {
		slices.SortStableFunc(list, func(x, y placeMatch) int { return b.matchPenalty(x) - b.matchPenalty(y) })
	}
	return matches
}

// matchPenalty ranks the matches of one call, where lower is better. A call has several if the chart now copies one
// value into fields that used to have their own, and only one of those values can be kept. Each reason outweighs all
// the later ones.
func (b *binder) matchPenalty(m placeMatch) int {
	penalty := 0
	for _, reason := range []bool{b.isRegenerateTarget(m.Field), m.Transformed, !m.isSecretData(), m.stored.Origin != m.call.Origin} {
		penalty *= 2
		if reason {
			penalty++
		}
	}
	return penalty
}

// bindByPlace binds the values that are stored for the same fields. Several calls get the same value if the chart used
// to copy it into all of their fields.
func (b *binder) bindByPlace() {
	for _, matches := range b.matchesByCall(false) {
		b.bindTo(matches[0].call, matches[0].stored.key)
	}
}

// bindKept binds the live values that the chart keeps through lookup, which someone may have changed by hand.
func (b *binder) bindKept() {
	if len(b.kept) == 0 {
		return
	}
	calls := slices.DeleteFunc(slices.Clone(b.pass.calls), func(c *call) bool { return b.bindings[c.id].regenerated })
	for id, content := range b.recoverContents(calls, func(field Field) string { return b.kept[field] }) {
		key := b.bindings[id].key
		b.bindings[id] = binding{assignment: assignment{Content: content, known: true, keptByChart: true}, key: key, recovered: true}
	}
}

// bindLive binds the values that can be read from the live objects.
func (b *binder) bindLive(live *snapshot) {
	unbound := b.unbound()
	found := b.recoverContents(unbound, live.text)
	if len(found) == 0 {
		return
	}
	byText := b.store.keysByText()
	for _, c := range unbound {
		content, isFound := found[c.id]
		if !isFound {
			continue
		}
		key := byText[content.Text]
		// The surrounding text can lead to the wrong value. This one is known to be another call's, in the same field.
		if b.claimed[key] && slices.ContainsFunc(b.trace.byCall[c.id], func(u use) bool {
			return b.store[key].hasPlace(func(field Field) bool { return field == u.Field })
		}) {
			continue
		}
		if key == "" || b.claimed[key] || b.store[key].hasPlace(b.pass.snapshot().has) {
			key = ""
		} else {
			b.claimed[key] = true
		}
		b.bindings[c.id] = binding{assignment: assignment{Content: content, known: true}, key: key, recovered: true}
	}
}

// bindByFormerPlace gives a field the value that it once had, unless another field uses that value now. The exception
// is a field that is still live with its old text after an interrupted apply, since it shares the value already.
func (b *binder) bindByFormerPlace(live *snapshot) {
	matches := b.matchesByCall(true)
	for _, c := range b.unbound() {
		for _, m := range matches[c.id] {
			key := m.stored.key
			if b.isFree(key) || digest(live.text(m.Field)) == m.stored.Digest {
				b.bindTo(c, key)
				break
			}
		}
	}
}

// bindByOrigin binds the value that was last generated at the same origin. That also covers calls that no field is
// known to use, whose values may still affect a checksum.
func (b *binder) bindByOrigin() {
	for _, c := range b.unbound() {
		key, isUsed := b.guessKey(c), len(b.trace.byCall[c.id]) > 0
		value := b.store[key]
		switch {
		case key == "" || b.claimed[key] || value.shape() != c.shape():
		case !isUsed:
			b.bindTo(c, key)
		case !b.isFree(key) || !value.isFormat1() && value.Function != c.Function:
		case value.isFormat1() && c.inUnnamedItem && len(value.Places) > 0:
			// A key of format 1 does not say which item of the range a value was generated for.
		default:
			b.bindTo(c, key)
		}
	}
}

// isFree reports whether a value is bound to no call, and none of its places is rendered.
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
