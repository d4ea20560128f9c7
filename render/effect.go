package render

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path"
)

// FactsEffect returns a digest of what the templates of values make of the facts, without rendering the
// chart. Pinned inputs that differ only in their facts render the same if this is the same.
func FactsEffect(ctx context.Context, in Input) (string, error) {
	r := newRenderer(in)
	p := &pass{renderer: r, scene: scene{ledger: r.ledger, upgrade: in.Moment.Upgrade}}
	digest := sha256.New()
	compute := func(name string, template []byte, env func(string) string) (map[string]any, error) {
		values, err := p.compute(ctx, name, template, env)
		if err != nil {
			return nil, err
		}
		return values, json.NewEncoder(digest).Encode(values)
	}
	if _, err := in.Values.merge(func(name string, template []byte) (map[string]any, error) {
		return compute(name, template, in.Values.getenv)
	}); err != nil {
		return "", err
	}
	for folder := range in.Chart.root.all {
		if template := folder.file(topologyFile); template != nil {
			if _, err := compute(path.Join(folder.Name(), topologyFile), template, nil); err != nil {
				return "", err
			}
		}
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}
