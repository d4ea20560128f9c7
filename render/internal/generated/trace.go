package generated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// use is a field that depends on a call.
type use struct {
	Place
	// text is the field's text, decoded from base64. spans are the positions of a visible value in it.
	text  string
	spans []span
	// via is set if the field depends on the call only through another call, as a hash depends on its password.
	via *call
}

// trace says which fields use each call of a render.
type trace struct {
	byCall map[string][]use
	// dependent lists the fields that depend on any call. That includes the pods' checksums, which are usually not in
	// byCall.
	dependent []Field
}

// inputObject is the Object of a pseudo-field that stands for the input of a call, and has the call's ID as its Path.
// That lets inputs be traced like any other field.
const inputObject = ""

// observation is a field that differs in a probe.
type observation struct {
	Place
	// text is the field's text in the base render, decoded from base64. revertedText is its text in the probe, with
	// each visible value changed back to that of the base render, at spans. Whatever still differs is transformed.
	text, revertedText string
	spans              []span
	probe              *pass
}

// probeFailed reports whether this is the empty observation that stands for a probe which did not render.
func (o observation) probeFailed() bool { return o.probe == nil }

// isExplained reports whether visible values account for the whole difference.
func (o observation) isExplained() bool { return o.text == o.revertedText }

// trace finds the fields that use each call. One probe shows which fields depend on any call, and usually the values
// are visible in them. Only fields that transform a value take more probes.
func (r *resolver) trace(ctx context.Context, base *pass) (*trace, error) {
	t := &trace{byCall: map[string][]use{}}
	if len(base.calls) == 0 {
		return t, nil
	}
	observations, err := r.observe(ctx, base, base.calls)
	if err != nil && !r.probesWithSymbols {
		r.probesWithSymbols = true // The chart may require symbols in its passwords.
		observations, err = r.observe(ctx, base, base.calls)
	}
	if err != nil {
		// The chart does not render with other values, so only the visible uses can be found.
		t.byCall = base.snapshot().search(base.contents())
		t.numberUses(base.calls)
		return t, context.Cause(ctx)
	}

	var unexplained, checksums []observation
	for _, o := range observations {
		if o.Object != inputObject {
			t.dependent = append(t.dependent, o.Field)
		}
		for id, u := range visibleUses(o.Place, o.revertedText, o.spans) {
			t.byCall[id] = append(t.byCall[id], u.relocatedTo(o.text))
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
	if err := r.bisect(ctx, t, base, unexplained, base.calls); err != nil {
		return nil, err
	}
	// A pod's checksum usually sums values that have their place elsewhere. Trace it only for calls with no other use.
	unplaced := slices.DeleteFunc(slices.Clone(base.calls), func(c *call) bool { return len(t.byCall[c.id]) > 0 })
	if err := r.bisect(ctx, t, base, checksums, unplaced); err != nil {
		return nil, err
	}
	t.followInputs(base)
	t.numberUses(base.calls)
	return t, nil
}

// addVisibleInBase finds the values whose calls did not happen in the probe at all. That is the case in a template that
// generates passwords until one meets a policy.
func (t *trace) addVisibleInBase(base *pass, unexplained []observation) {
	if len(unexplained) == 0 {
		return
	}
	contents := base.contents()
	maps.DeleteFunc(contents, func(_ string, content Content) bool { return len(content.Text) < minUniqueLength })
	index := newValueIndex(contents)
	for _, o := range unexplained {
		for id, u := range visibleUses(o.Place, o.text, index.find(o.text)) {
			t.add(id, u)
		}
	}
}

// observe renders a probe in which the changed calls have other values, and returns the fields that differ.
func (r *resolver) observe(ctx context.Context, base *pass, changed []*call) ([]observation, error) {
	probe, err := r.probe(ctx, base, base.scenario, changed)
	if err != nil {
		return nil, err
	}
	differences, others := base.snapshot().differences(probe.snapshot()), map[string]Content{}
	for _, c := range base.calls {
		counterpart := probe.byID[c.id]
		if counterpart == nil {
			continue
		}
		if counterpart.Content != c.Content {
			others[c.id] = counterpart.Content
		}
		if counterpart.input != c.input {
			differences = append(differences, difference{Field{inputObject, c.id}, c.input, counterpart.input})
		}
	}

	index := newValueIndex(others)
	observations := make([]observation, len(differences))
	for i, diff := range differences {
		text, other, layers := decodeBoth(diff.base, diff.other)
		o := observation{Place: Place{Field: diff.Field, Digest: digest(diff.base), Layers: layers}, text: text, probe: probe}
		o.revertedText, o.spans = replaceSpans(other, index.find(other), func(v variant) string { return v.textOf(base.byID[v.owner].Content) })
		observations[i] = o
	}
	return observations, nil
}

// replaceSpans replaces each span of a text, and returns the new text with the new positions of the spans.
func replaceSpans(text string, spans []span, filling func(variant) string) (string, []span) {
	var filled strings.Builder
	moved, copied := make([]span, len(spans)), 0
	for i, sp := range spans {
		filled.WriteString(text[copied:sp.start])
		moved[i] = span{sp.variant, filling(sp.variant), filled.Len()}
		copied = sp.end()
		filled.WriteString(moved[i].text)
	}
	return filled.String() + text[copied:], moved
}

// relocatedTo returns a visible use with its spans at their positions in another version of the field's text.
func (u use) relocatedTo(text string) use {
	if text == u.text {
		return u
	}
	var spans []span
	for _, sp := range u.spans {
		if !strings.HasPrefix(text[min(sp.start, len(text)):], sp.text) {
			sp.start = strings.Index(text, sp.text)
		}
		if sp.start >= 0 {
			spans = append(spans, sp)
		}
	}
	u.text, u.spans = text, spans
	return u
}

// add records a use, or merges it into the call's existing use of that field. A value can be both visible and
// transformed in one field.
func (t *trace) add(id string, u use) {
	uses := t.byCall[id]
	if i := slices.IndexFunc(uses, func(other use) bool { return other.Field == u.Field }); i >= 0 {
		uses[i].Derived = append(uses[i].Derived, u.Derived...)
		return
	}
	t.byCall[id] = append(uses, u)
}

// followInputs replaces each use as the input of another call with the uses of that other call.
func (t *trace) followInputs(base *pass) {
	// A value is generated before any value that is made from it, so going backwards resolves whole chains.
	for _, c := range slices.Backward(base.calls) {
		uses := t.byCall[c.id]
		t.byCall[c.id] = slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return u.Object == inputObject })
		for _, input := range uses {
			if input.Object != inputObject {
				continue
			}
			for _, u := range t.byCall[input.Path] {
				if u.Object != inputObject {
					place := Place{Field: u.Field, Digest: u.Digest, Surroundings: u.Surroundings, Transformed: true}
					t.add(c.id, use{Place: place, via: base.byID[input.Path]})
				}
			}
		}
	}
}

// numberUses sets the Order of the uses that share a field and a Site.
func (t *trace) numberUses(calls []*call) {
	type group struct {
		Field
		site string
	}
	groups := map[group][]*use{}
	for _, c := range calls {
		for i, u := range t.byCall[c.id] {
			groups[group{u.Field, c.Site}] = append(groups[group{u.Field, c.Site}], &t.byCall[c.id][i])
		}
	}
	for _, uses := range groups {
		if len(uses) == 1 {
			continue
		}
		for i, u := range uses {
			u.Order = fmt.Sprint(i+1, "/", len(uses))
		}
	}
}

func (t *trace) isOnlyInChecksums(c *call) bool {
	uses := t.byCall[c.id]
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(u use) bool { return !u.isPodAnnotation() || !u.Transformed })
}

// callUse is a use together with its call.
type callUse struct {
	use
	call *call
}

// byField lists the uses in each field, in the order of their calls.
func (t *trace) byField(calls []*call) map[Field][]callUse {
	uses := map[Field][]callUse{}
	for _, c := range calls {
		for _, u := range t.byCall[c.id] {
			uses[u.Field] = append(uses[u.Field], callUse{u, c})
		}
	}
	return uses
}
