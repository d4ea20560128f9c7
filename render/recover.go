package render

import (
	"context"
	"maps"
	"slices"

	"github.com/topoform/topoform/render/internal/draw"
)

// learnFirstInstall recovers the values that a chart draws only when lookup finds nothing, so that they
// are known if the release is deleted and its volumes are kept. It returns the places that depend on a draw.
func (r *renderer) learnFirstInstall(ctx context.Context) ([]place, error) {
	p, err := r.render(ctx, r.firstInstall(func(ref reference) bool {
		return ref.isSecret() || ref.kind == "ConfigMap"
	}))
	if err != nil {
		return nil, nil //nolint:nilerr // The chart needs what is hidden, so it does not draw it. Any other failure will recur.
	}
	if p, err = p.recoverLive(ctx); err != nil {
		return nil, err
	}
	places, _, err := p.dependents(ctx, p.draws)
	return places, err
}

// recoverLive replaces doubtful draws with what the cluster holds in their places, and renders again.
// What is made from another value, as a hash or a signed certificate is, can be checked only once that
// value is right, so it takes a few rounds.
func (p *pass) recoverLive(ctx context.Context) (*pass, error) {
	recovered := map[string]bool{}
	for {
		doubtful := slices.DeleteFunc(p.doubtful(), func(d *draw.Draw) bool { return recovered[d.Key] })
		found, err := p.findLive(ctx, doubtful)
		if err != nil {
			return nil, err
		}
		settled := p.settle(doubtful, found, draw.Random, draw.Anchor)
		if len(settled) == 0 {
			settled = p.settle(doubtful, found, draw.Derived, draw.Salted)
		}
		if len(settled) == 0 {
			return p, nil
		}
		for _, key := range settled {
			recovered[key] = true
		}
		p.forgetMoved(settled, recovered)
		// This also undoes whatever was made anew from a value that has now been recovered.
		maps.Copy(p.ledger.Values, p.settled)
		if p, err = p.render(ctx, p.scene); err != nil {
			return nil, err
		}
	}
}

// doubtful returns the fresh draws, and those that may have moved up or down: where only their order tells
// draws apart, one more or one fewer gives the rest each other's values.
func (p *pass) doubtful() []*draw.Draw {
	drawn, changed := map[string]bool{}, map[string]bool{}
	for _, d := range p.draws {
		drawn[d.Key] = true
		changed[d.Group] = changed[d.Group] || p.ledger.Fresh[d.Key]
	}
	for key := range p.ledger.Values {
		if !drawn[key] {
			changed[draw.GroupOf(key)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.draws), func(d *draw.Draw) bool { return !changed[d.Group] || p.regenerated[d.Key] })
}

// findLive returns what the cluster holds in place of each part. Secrets have the last word, and where
// they disagree nothing is found.
func (p *pass) findLive(ctx context.Context, draws []*draw.Draw) (map[draw.Part]string, error) {
	if exists, err := p.anyHolderExists(ctx, draws); !exists {
		return nil, err
	}
	places, rival, err := p.dependents(ctx, draws)
	if err != nil {
		return nil, err
	}
	live, err := p.liveFields(ctx, places)
	if err != nil {
		return nil, err
	}
	parts := draw.Parts(draws)
	found, inSecrets := map[draw.Part]string{}, map[draw.Part]string{}
	for _, place := range places {
		if live[place] == "" || p.Regenerate.Matches(place.object.id()) {
			continue
		}
		field := draw.Field{Rendered: p.fields()[place], Rival: rival.fields()[place], Live: live[place]}
		for part, text := range draw.Recover(parts, rival.scene.ledger, field) {
			if _, isSecret := place.secretKey(); !isSecret {
				found[part] = text
			} else if other, twice := inSecrets[part]; twice && other != text {
				inSecrets[part] = ""
			} else {
				inSecrets[part] = text
			}
		}
	}
	maps.Copy(found, inSecrets)
	return found, nil
}

// anyHolderExists spares a first install the render of a rival.
func (p *pass) anyHolderExists(ctx context.Context, draws []*draw.Draw) (bool, error) {
	var places []place
	for _, part := range draw.Parts(draws) {
		// So short a text is in most objects by chance, and reading them all would take longer.
		if len(part.Text()) < draw.Distinctive {
			return true, nil
		}
		places = append(places, p.holding(part.Text())...)
	}
	live, err := p.liveFields(ctx, places)
	return len(live) > 0, err
}

// settle remembers what was found for the draws of some kinds, and returns their keys.
func (p *pass) settle(draws []*draw.Draw, found map[draw.Part]string, kinds ...draw.Kind) (keys []string) {
	for _, d := range draws {
		value := draw.Value{Text: found[draw.Part{Draw: d}], Key: found[draw.Part{Draw: d, IsKey: true}]}
		if value.Text == "" || !slices.Contains(kinds, d.Kind) {
			continue
		}
		// A CA's key is often in no object, but it is remembered if the CA has only moved within the chart.
		for _, remembered := range p.Generated {
			if remembered.Text == value.Text && remembered.Key != "" {
				value.Key = remembered.Key
			}
		}
		if value.Key == "" && len(p.holders(d.Value.Key)) > 0 {
			continue
		}
		if value, fits := d.Adopt(value); fits {
			p.settled[d.Key] = value
			delete(p.ledger.Fresh, d.Key)
			keys = append(keys, d.Key)
		}
	}
	return keys
}

// forgetMoved drops the old entry of a value that now belongs to another draw of its group, so that a
// newcomer does not share it.
func (p *pass) forgetMoved(keys []string, recovered map[string]bool) {
	moved := map[[2]string]bool{}
	for _, key := range keys {
		moved[[2]string{draw.GroupOf(key), p.settled[key].Text}] = true
	}
	for key, value := range p.settled {
		if !recovered[key] && moved[[2]string{draw.GroupOf(key), value.Text}] {
			delete(p.settled, key)
			delete(p.ledger.Values, key)
		}
	}
}
