package render

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/draw"
)

// refuseReplacing fails if a key of a live Secret would be replaced with a fresh draw.
func (p *pass) refuseReplacing(ctx context.Context) error {
	if p.Protect != Adopting && len(p.Generated) == 0 {
		return nil
	}
	fresh := slices.DeleteFunc(slices.Clone(p.draws), func(d *draw.Draw) bool {
		// A hash of the same input is as good as the old one, and nobody relies on a CA that nobody holds.
		isUnseenCA := func() bool { return d.Kind == draw.Anchor && d.Value.Key != "" && len(p.holders(d.Value.Text)) == 0 }
		return !p.ledger.Fresh[d.Key] || d.Kind == draw.Salted || isUnseenCA()
	})
	places, _, err := p.dependents(ctx, fresh)
	if err != nil {
		return err
	}
	places = slices.DeleteFunc(places, func(place place) bool {
		_, isSecret := place.secretKey()
		return !isSecret || p.Regenerate.Matches(place.object.id())
	})
	live, err := p.liveFields(ctx, places)
	if err != nil {
		return err
	}

	var keys []string
	var secrets []manifest.ID
	for _, place := range places {
		if live[place] != "" && (p.Protect == Adopting || p.mayBeRemembered(live[place])) {
			key, _ := place.secretKey()
			keys, secrets = append(keys, fmt.Sprintf("%s key %q", place.object.id(), key)), append(secrets, place.object.id())
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return fmt.Errorf("the chart would replace a generated value in %s, and the live one cannot be kept; "+
		"give it in the chart's values, or pass %s to replace it", strings.Join(keys, ", "), regenerateFlags(secrets))
}

// mayBeRemembered reports whether a live field may have come from a remembered value: one that it holds, or
// one that is no longer drawn and is nowhere to be seen, since a template may have transformed it.
func (p *pass) mayBeRemembered(field string) bool {
	for key, value := range p.Generated {
		if isStandIn(key) || len(value.Text) < draw.Distinctive {
			continue
		}
		if draw.Finder(value.Text)(field) || draw.Finder(value.Key)(field) {
			return true
		}
		if !slices.ContainsFunc(p.draws, func(d *draw.Draw) bool { return d.Key == key }) && len(p.holders(value.Text)) == 0 {
			return true
		}
	}
	return false
}
