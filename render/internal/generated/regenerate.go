package generated

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// isRegenerateTarget reports whether --regenerate names the field's object.
func (r *resolver) isRegenerateTarget(field Field) bool { return r.Regenerate.Matches(field.id()) }

// bindRegenerated makes the calls that --regenerate covers generate new values. A value is regenerated only once in a
// [Resolve].
func (b *binder) bindRegenerated() {
	if len(b.Regenerate) == 0 {
		return
	}
	helperSites := map[string]bool{}
	regenerate := func(c *call) {
		if key := b.bindings[c.id].key; b.outcomes[key] != regenerated {
			b.bindings[c.id] = binding{key: key, regenerated: true}
			helperSites[c.helperSite] = true
		}
	}
	for _, c := range b.pass.calls {
		if !b.shouldRegenerate(c) {
			continue
		}
		b.regenerateMatched = true
		// A value that was stored only for other objects is already new to the targets.
		if key := b.bindings[c.id].key; key == "" || b.store[key].hasPlace(b.isRegenerateTarget) {
			regenerate(c)
		}
	}
	// A helper that is included again for a checksum generates a separate value. Regenerate that too, so that the pods
	// restart.
	for _, c := range b.pass.calls {
		if c.helperSite != "" && helperSites[c.helperSite] && b.trace.isOnlyInChecksums(c) {
			regenerate(c)
		}
	}
}

// shouldRegenerate reports whether a call's value belongs to a target of --regenerate. A value that other Secrets use
// too is regenerated only if a targeted Secret holds the secret itself. Holding a CA's certificate without its key is
// not enough.
func (b *binder) shouldRegenerate(c *call) bool {
	var inTarget, ownedByTarget, inOtherSecret bool
	for _, u := range b.trace.byCall[c.id] {
		switch {
		case !b.isRegenerateTarget(u.Field):
			inOtherSecret = inOtherSecret || u.isSecretData()
		case c.kind == rootOfTrust:
			inTarget = true
			ownedByTarget = ownedByTarget || containsValue(b.pass.snapshot().text(u.Field), c.secret())
		default:
			inTarget = true
			ownedByTarget = ownedByTarget || u.isSecretData()
		}
	}
	return inTarget && (ownedByTarget || !inOtherSecret)
}

func regenerateFlags(objects []manifest.ID) string {
	flags := make([]string, len(objects))
	for i, id := range objects {
		flags[i] = "--regenerate " + id.String()
	}
	slices.Sort(flags)
	return strings.Join(slices.Compact(flags), " ")
}
