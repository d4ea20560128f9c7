package generated

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// picks reports whether the user has asked for new values in a field's object.
func (r *resolver) picks(field Field) bool { return r.Regenerate.Matches(field.id()) }

func (b *binder) bindRegenerated() {
	if len(b.Regenerate) == 0 {
		return
	}
	calls := map[string]bool{}
	regenerate := func(d *draw) {
		if key := b.bindings[d.id].key; b.history[key] != regenerated {
			b.bindings[d.id], calls[d.call] = binding{key: key, regenerated: true}, true
		}
	}
	for _, d := range b.pass.draws {
		if !b.isPicked(d) {
			continue
		}
		b.anyPicked = true
		// A value that comes from elsewhere is new to the objects that are picked.
		if key := b.bindings[d.id].key; key == "" || b.store[key].hasPlace(b.picks) {
			regenerate(d)
		}
	}
	// A helper that is included again for a checksum draws a value of its own, and the pods have to restart.
	for _, d := range b.pass.draws {
		if d.call != "" && calls[d.call] && b.trace.isOnlyInChecksums(d) {
			regenerate(d)
		}
	}
}

// isPicked reports whether a draw is one of a picked object's own. Other Secrets change only with a value that
// a picked Secret really holds: a CA's certificate is not its key.
func (b *binder) isPicked(d *draw) bool {
	var inPicked, ownedByPicked, inOtherSecret bool
	for _, l := range b.trace.byDraw[d.id] {
		switch {
		case !b.picks(l.Field):
			inOtherSecret = inOtherSecret || l.isSecretData()
		case d.kind == anchor:
			inPicked, ownedByPicked = true, ownedByPicked || holds(b.pass.snapshot().text(l.Field), d.secret())
		default:
			inPicked, ownedByPicked = true, ownedByPicked || l.isSecretData()
		}
	}
	return inPicked && (ownedByPicked || !inOtherSecret)
}

func regenerateFlags(objects []manifest.ID) string {
	flags := make([]string, len(objects))
	for i, id := range objects {
		flags[i] = "--regenerate " + id.String()
	}
	slices.Sort(flags)
	return strings.Join(slices.Compact(flags), " ")
}
