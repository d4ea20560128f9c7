package render

import (
	"context"
	"fmt"
	"slices"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/draw"
)

// regenerate draws anew the values of the objects that Regenerate picks. Since a chart may get the old ones
// back through lookup, it also returns those objects as lookup is to find them.
func (r *renderer) regenerate(ctx context.Context) (pretence, error) {
	picked := func(ref reference) bool { return r.Regenerate.Matches(ref.id()) }
	install := r.firstInstall(picked)
	p, err := r.render(ctx, install)
	if err != nil {
		return nil, err
	}
	draws, err := p.feeding(ctx, p.draws)
	if err != nil {
		return nil, err
	}
	if len(draws) == 0 {
		for _, target := range r.Regenerate {
			r.warnings = append(r.warnings, fmt.Sprintf("--regenerate %s: no such object has a generated value of its own", target))
		}
		return nil, nil
	}

	r.regenerated = map[string]bool{}
	for _, d := range draws {
		r.regenerated[d.Key] = true
		delete(r.ledger.Values, d.Key)
	}
	if p, err = r.render(ctx, install); err != nil {
		return nil, err
	}
	for key := range r.regenerated {
		delete(r.ledger.Fresh, key)
		delete(r.settled, key)
	}
	return p.serving(picked, nil), nil
}

// feeding returns those of the draws that are to be regenerated, which it finds by halving.
func (p *pass) feeding(ctx context.Context, draws []*draw.Draw) ([]*draw.Draw, error) {
	places, _, err := p.dependents(ctx, draws)
	isPicked := func(id manifest.ID) bool { return p.Regenerate.Matches(id) }
	var inPicked, inPickedSecret, inOtherSecret bool
	for _, place := range places {
		_, isSecret := place.secretKey()
		picked := isPicked(place.object.id())
		inPicked, inPickedSecret, inOtherSecret = inPicked || picked, inPickedSecret || picked && isSecret, inOtherSecret || !picked && isSecret
	}
	if err != nil || !inPicked {
		return nil, err
	}
	if len(draws) > 1 {
		first, err := p.feeding(ctx, draws[:len(draws)/2])
		if err != nil {
			return nil, err
		}
		second, err := p.feeding(ctx, draws[len(draws)/2:])
		return slices.Concat(first, second), err
	}

	// Other Secrets change only with a value that a picked Secret really holds. A checksum of a password is
	// not the password, and a CA's certificate is not its key.
	owned := inPickedSecret
	if d := draws[0]; d.Kind == draw.Anchor {
		owned = slices.ContainsFunc(p.holders(d.Value.Secret()), isPicked)
	}
	if inOtherSecret && !owned {
		return nil, nil
	}
	return draws, nil
}
