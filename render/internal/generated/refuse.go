package generated

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// refuseReplacing fails if a key of a live Secret would lose a generated value.
func (r *resolver) refuseReplacing(ctx context.Context, solved *solution, after remembering) error {
	occupants, hasUnlocated := r.Store.occupants(false), r.hasFormat1 && r.Store.has(Value.isUnlocated)
	suspects := map[Field][]arrival{}
	for field, arrivals := range solved.trace.byField(solved.draws) {
		if !field.isSecretData() || r.picks(field) {
			continue
		}
		present := map[string]bool{}
		for _, a := range arrivals {
			present[after.keys[a.draw.id]] = true
		}
		lost := slices.DeleteFunc(slices.Clone(occupants[field]), func(o occupant) bool { return present[o.key] || o.shape == hashShape })
		for _, a := range arrivals {
			if r.mayReplace(a, after.keys[a.draw.id], lost, hasUnlocated && len(occupants[field]) == 0) {
				suspects[field] = append(suspects[field], a)
			}
		}
	}
	fields := sortedFields(suspects)
	live, err := r.readLive(ctx, solved.snapshot(), fields)
	if err != nil {
		return err
	}

	var keys []string
	var secrets []manifest.ID
	for _, field := range fields {
		text := live.text(field)
		// An input does not matter where what was made from it stays.
		changes := func(a arrival) bool { return a.via == nil || !holds(text, a.via.Text) }
		if text != "" && text != solved.snapshot().text(field) && slices.ContainsFunc(suspects[field], changes) {
			keys = append(keys, fmt.Sprintf("%s key %q", field.id(), manifest.Segments(field.Path)[1]))
			secrets = append(secrets, field.id())
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return fmt.Errorf("the chart would replace a generated value in %s, and the live one cannot be kept; "+
		"give it in the chart's values, or pass %s to replace it", strings.Join(keys, ", "), regenerateFlags(secrets))
}

// mayReplace reports whether a draw could take the place of another value. lost lists those that are remembered
// in its field and no longer land there. isUnknown says that a value of format 1 may be there, transformed.
func (r *resolver) mayReplace(a arrival, key string, lost []occupant, isUnknown bool) bool {
	before, outcome := r.Store[key], r.history[key]
	_, wasThere := before.placeAt(a.Field)
	switch {
	case a.draw.kind == salted, a.draw.kind == anchor && a.via != nil:
		// A hash of the same input is as good as the old one, and a CA counts where it is held.
		return false
	case outcome == recovered || outcome == regenerated || wasThere && outcome == remembered:
		return false
	case outcome == drawnAnew && (r.LiveValues == Adopting || isUnknown && a.Transformed):
		return true
	case before.isUnlocated() && len(a.Derived) == 1 && a.Derived[0] == a.text:
		// Only its path says that the value belongs here, and nothing else in the field can have changed.
		return true
	}
	return slices.ContainsFunc(lost, func(o occupant) bool { return !o.isOtherItem(occupant{Source: a.draw.Source}) })
}
