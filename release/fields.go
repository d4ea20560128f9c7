package release

import (
	"context"

	"github.com/topoform/topoform/topology"
)

// probeAskedFields adds the apiserver's answers about the fields that templates ask for. Where there is none, the
// recorded one holds, so that nothing changes shape because a webhook is down or a policy is new.
func (r *run) probeAskedFields(ctx context.Context, facts *topology.Facts, prepared *Prepared) (*topology.Facts, error) {
	if facts == nil {
		return nil, nil
	}
	names := prepared.AskedFields()
	if len(names) == 0 {
		return facts, nil
	}
	answers, err := topology.ProbeFields(ctx, r.Cluster, r.api, prepared.Spec.Namespace, names)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err == nil {
		return facts.WithFields(answers), nil
	}
	r.warn("support is taken to be what it was last time, or else what this version has by default: " + err.Error())
	if known := r.saved.Facts; known != nil {
		facts = facts.WithFields(known.Supports.Fields)
	}
	return facts.WithFields(answers), nil
}
