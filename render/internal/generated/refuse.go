package generated

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// refuseLosingValues fails if applying the render would overwrite a generated value in a key of a live Secret. When a
// release is adopted, that covers every field except a pod's annotations.
func (r *resolver) refuseLosingValues(ctx context.Context, solved *solution, update storeUpdate) error {
	atRisk := r.fieldsAtRisk(solved, update)
	fields := sortedFields(atRisk)
	live, err := r.readLive(ctx, solved.snapshot(), fields)
	if err != nil {
		return err
	}

	var places []string
	var objects []manifest.ID
	for _, field := range fields {
		text := live.text(field)
		changes := text != "" && text != solved.snapshot().text(field)
		if !changes || !slices.ContainsFunc(atRisk[field], func(loses lossTest) bool { return loses(text) }) {
			continue
		}
		place := fmt.Sprintf("%s field %s", field.id(), field.Path)
		if field.isSecretData() {
			place = fmt.Sprintf("%s key %q", field.id(), manifest.Segments(field.Path)[1])
		}
		places = append(places, place)
		objects = append(objects, field.id())
	}
	if len(places) == 0 {
		return nil
	}
	return fmt.Errorf("the chart would replace a generated value in %s, and the live one cannot be kept; "+
		"give it in the chart's values, or pass %s to replace it", strings.Join(places, ", "), regenerateFlags(objects))
}

// lossTest reports whether a field would lose a value, given a live text that differs from the rendered one.
type lossTest func(live string) bool

// fieldsAtRisk returns the fields that have to be compared with the cluster. On most upgrades there are none.
func (r *resolver) fieldsAtRisk(solved *solution, update storeUpdate) map[Field][]lossTest {
	stored := r.Store.valuesByField(false)
	hasUnlocated := r.hasFormat1 && r.Store.containsFunc(Value.isUnlocated)
	atRisk := map[Field][]lossTest{}
	for field, uses := range solved.trace.byField(solved.calls) {
		isProtected := field.isSecretData() || r.LiveValues == Adopting && !field.isPodAnnotation()
		if !isProtected || r.isRegenerateTarget(field) {
			continue
		}
		present := map[string]bool{}
		for _, u := range uses {
			present[update.keys[u.call.id]] = true
		}
		lost := slices.DeleteFunc(slices.Clone(stored[field]), func(v fieldValue) bool { return present[v.key] || v.shape == hashShape })
		mayHoldUnlocated := hasUnlocated && len(stored[field]) == 0
		for _, u := range uses {
			key := update.keys[u.call.id]
			if test := r.lossTestFor(u, key, solved.snapshot().text(field), r.mayReplace(u, key, lost, mayHoldUnlocated)); test != nil {
				atRisk[field] = append(atRisk[field], test)
			}
		}
	}
	return atRisk
}

// lossTestFor returns nil if a use cannot overwrite a live value. key is the Store's key for the call's value, and
// rendered is the text of the field.
func (r *resolver) lossTestFor(u callUse, key, rendered string, mayReplace bool) lossTest {
	before, _ := r.Store[key].placeAt(u.Field)
	isPassword := u.call.kind == randomValue && u.via == nil
	wasVisible := before.Digest != "" && !before.Transformed
	switch {
	case !u.isSecretData() && !u.Transformed:
		// Either the value has been read from the cluster, or the field has changed for other reasons.
		return nil
	case mayReplace:
		// A new input is harmless if the value that is made from it stays the same.
		return func(live string) bool { return u.via == nil || !containsValue(live, u.via.Text) }
	case isPassword && r.outcomes[key] == recovered && !u.Transformed:
		// The template may alter a value that was read from the cluster, for example by truncating it.
		return func(live string) bool {
			containsRendered := func(layer string) bool { return strings.Contains(layer, u.spans[0].text) }
			return len(u.spans) == 0 || !slices.ContainsFunc(base64Layers(live), containsRendered)
		}
	case isPassword && r.outcomes[key] == remembered && wasVisible && len(u.spans) == 0 && u.call.input == "":
		// The value used to be visible in this field, and the template now transforms it.
		return func(live string) bool {
			return containsValue(live, u.call.Text) && !containsValue(rendered, u.call.Text)
		}
	}
	return nil
}

// refuseRegeneratingInstallHooks fails if a value is regenerated in a live hook that no upgrade runs. The record and
// the copies of the value would change, but the hook's own object would not.
func (r *resolver) refuseRegeneratingInstallHooks(ctx context.Context, solved *solution) error {
	if r.PostRender != nil && solved.postRenderRun == nil {
		return nil // The post-renderer has not run yet, and may change when a hook runs.
	}
	var fields []Field
	for _, c := range solved.calls {
		for _, u := range solved.trace.byCall[c.id] {
			o := solved.snapshot().byName[u.Object]
			if solved.bindings[c.id].regenerated && o.ref.isConfiguration() && isSkippedOnUpgrade(o.Object) {
				fields = append(fields, u.Field)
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

// mayReplace reports whether a call's value could overwrite another value in its field. lost lists the values that are
// stored for the field and no longer used in it. mayHoldUnlocated says that the field may hold a transformed value of
// format 1.
func (r *resolver) mayReplace(u callUse, key string, lost []fieldValue, mayHoldUnlocated bool) bool {
	before, outcome := r.Store[key], r.outcomes[key]
	_, wasThere := before.placeAt(u.Field)
	switch {
	case u.call.kind == saltedValue, u.call.kind == rootOfTrust && u.via != nil:
		// A new hash of the same input is as good as the old one. A CA is protected in the fields that contain it, and
		// not in the certificates that it signed.
		return false
	case outcome == recovered || outcome == regenerated || wasThere && outcome == remembered:
		return false
	case outcome == newlyGenerated && (r.LiveValues == Adopting || mayHoldUnlocated && u.Transformed):
		return true
	case before.isUnlocated() && len(u.Derived) == 1 && u.Derived[0] == u.text:
		// Only the key of format 1 says that the value belongs here. The field is derived from the value alone, so any
		// difference means that this was wrong.
		return true
	}
	return slices.ContainsFunc(lost, func(o fieldValue) bool { return o.mayBeSameItem(fieldValue{Source: u.call.Source}) })
}

func isSkippedOnUpgrade(o *manifest.Object) bool {
	return o.IsHook() && !o.RunsAt(manifest.PreUpgrade) && !o.RunsAt(manifest.PostUpgrade)
}
