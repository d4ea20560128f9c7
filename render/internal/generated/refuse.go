package generated

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// refuseReplacing fails if a key of a live Secret would lose a generated value. On adoption that holds for any
// field but a pod's annotation.
func (r *resolver) refuseReplacing(ctx context.Context, solved *solution, after remembering) error {
	suspects := r.suspects(solved, after)
	fields := sortedFields(suspects)
	live, err := r.readLive(ctx, solved.snapshot(), fields)
	if err != nil {
		return err
	}

	var places []string
	var objects []manifest.ID
	for _, field := range fields {
		text := live.text(field)
		if text == "" || text == solved.snapshot().text(field) || !slices.ContainsFunc(suspects[field], func(replaces suspicion) bool { return replaces(text) }) {
			continue
		}
		place := fmt.Sprintf("%s field %s", field.id(), field.Path)
		if field.isSecretData() {
			place = fmt.Sprintf("%s key %q", field.id(), manifest.Segments(field.Path)[1])
		}
		places, objects = append(places, place), append(objects, field.id())
	}
	if len(places) == 0 {
		return nil
	}
	return fmt.Errorf("the chart would replace a generated value in %s, and the live one cannot be kept; "+
		"give it in the chart's values, or pass %s to replace it", strings.Join(places, ", "), regenerateFlags(objects))
}

// suspicion reports whether a field, which is live with other text than is rendered, would lose a value.
type suspicion func(live string) bool

// suspects finds the fields that have to be compared with the cluster, which on most upgrades is none.
func (r *resolver) suspects(solved *solution, after remembering) map[Field][]suspicion {
	occupants, hasUnlocated := r.Store.occupants(false), r.hasFormat1 && r.Store.has(Value.isUnlocated)
	suspects := map[Field][]suspicion{}
	for field, arrivals := range solved.trace.byField(solved.draws) {
		if r.picks(field) || !field.isSecretData() && (r.LiveValues != Adopting || field.isPodAnnotation()) {
			continue
		}
		present := map[string]bool{}
		for _, a := range arrivals {
			present[after.keys[a.draw.id]] = true
		}
		lost := slices.DeleteFunc(slices.Clone(occupants[field]), func(o occupant) bool { return present[o.key] || o.shape == hashShape })
		for _, a := range arrivals {
			key := after.keys[a.draw.id]
			before, _ := r.Store[key].placeAt(field)
			isText := a.draw.kind == random && a.via == nil
			switch {
			case !field.isSecretData() && !a.Transformed:
				// It has been read back, or else the field has changed for other reasons.
			case r.mayReplace(a, key, lost, hasUnlocated && len(occupants[field]) == 0):
				// An input does not matter where what was made from it stays.
				suspects[field] = append(suspects[field], func(live string) bool { return a.via == nil || !holds(live, a.via.Text) })
			case isText && r.history[key] == recovered && !a.Transformed:
				// What was read back may not come out of the template as it went in.
				suspects[field] = append(suspects[field], func(live string) bool {
					return len(a.holes) == 0 || !slices.ContainsFunc(layersOf(live), func(layer string) bool { return strings.Contains(layer, a.holes[0].text) })
				})
			case isText && r.history[key] == remembered && before.Digest != "" && !before.Transformed && len(a.holes) == 0 && a.draw.input == "":
				// The value was plain to see here, and the template now makes something else of it.
				suspects[field] = append(suspects[field], func(live string) bool {
					return holds(live, a.draw.Text) && !holds(solved.snapshot().text(field), a.draw.Text)
				})
			}
		}
	}
	return suspects
}

// refuseIdleHooks fails if a value is regenerated in a live hook that no upgrade runs. The record and the value's
// copies would change, and the hook's object would not.
func (r *resolver) refuseIdleHooks(ctx context.Context, solved *solution) error {
	if r.PostRender != nil && solved.run == nil {
		return nil // It may yet make a hook run.
	}
	var fields []Field
	for _, d := range solved.draws {
		for _, l := range solved.trace.byDraw[d.id] {
			o := solved.snapshot().byName[l.Object]
			if solved.bindings[d.id].regenerated && o.ref.isConfiguration() && o.IsHook() && !o.RunsAt(manifest.PreUpgrade) && !o.RunsAt(manifest.PostUpgrade) {
				fields = append(fields, l.Field)
			}
		}
	}
	live, err := r.readLive(ctx, solved.snapshot(), fields)
	if err != nil {
		return err
	}
	for _, field := range fields {
		if live.text(field) != "" {
			return fmt.Errorf("%s is a hook that no upgrade runs, so its values cannot be regenerated; "+
				"make it a pre-upgrade hook too, with a patch of its annotation helm.sh/hook", field.id())
		}
	}
	return nil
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
	return slices.ContainsFunc(lost, func(o occupant) bool { return o.mayBeSameItem(occupant{Source: a.draw.Source}) })
}
