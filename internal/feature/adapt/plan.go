package adapt

import (
	"context"
	"slices"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/scaling"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/render/fit"
)

// plan is what is to become of one workload.
type plan struct {
	// Workload is as the user's values have it on several zones.
	*workload.Workload

	scaled bool
	reason string
	// count and election are the values that scale it. count is nil where that takes a fit rule.
	count, election *trial
	// budget is the value that switches its budget, or nil.
	budget *trial
	// ownCount is set if it is not scaled, and has several replicas on every topology.
	ownCount bool
}

// replicated reports whether it will have several replicas to protect and to spread.
func (p plan) replicated() bool { return p.scaled || p.ownCount }

// judge decides for each workload whether to scale it.
func (l *lab) judge(ctx context.Context) ([]plan, error) {
	counts := l.findCounts(ctx)
	raised := l.raise(ctx, counts)
	found, err := l.findOffers(ctx, raised)
	if err != nil {
		return nil, err
	}
	var plans []plan
	for _, w := range l.base.replicated() {
		plans = append(plans, l.plan(w, counts, found, raised))
	}

	settled := make([]plan, len(plans))
	for i, p := range plans {
		settled[i] = l.settleCount(p, plans, raised)
	}
	return settled, nil
}

// settleCount leaves the count to a fit rule where its value would also scale what is not safe.
func (l *lab) settleCount(p plan, all []plan, raised *view) plan {
	if !p.scaled {
		return p
	}
	if p.count != nil && slices.ContainsFunc(all, func(other plan) bool { return !other.scaled && p.count.moves(other.ID()) }) {
		if raised.Elects(raised.workload(p.ID())) && !l.base.Elects(p.Workload) {
			return p.left("it elects a leader only through " + p.count.path() + ", which also scales what is not safe")
		}
		p.count = nil
	}
	if p.count == nil && (p.Autoscaled || !l.fits(ruleFor(p, fit.Replicas), l.before)) {
		return p.left("neither a value nor a fit rule can set its count")
	}
	return p
}

// left returns p for a workload that is safe to scale, and is not scaled.
func (p plan) left(reason string) plan {
	p.scaled, p.reason, p.ownCount = false, reason, p.Replicas > 1
	return p
}

func (l *lab) plan(w *workload.Workload, counts trials, found offers, raised *view) plan {
	id := w.ID()
	p := plan{Workload: w, count: counts.narrowest(id), election: found.elections.narrowest(id), budget: found.budgets.narrowest(id)}

	// Some charts turn leader election on by themselves at the second replica.
	judged := raised
	if p.election != nil && !l.isUsers(p.election.key) {
		judged = p.election.view
	}
	subject := *judged.workload(id)
	subject.Replicas, subject.MaxReplicas = w.Replicas, w.MaxReplicas
	verdict := judged.Judge(&subject, scaling.Offers{
		Autoscaler: found.autoscalers.name(id), Budget: found.budgets.name(id), Claim: found.claim(p), FixedCount: p.count == nil,
	})
	verdict.Reason = judged.masker.Text(verdict.Reason) // It can quote the name of a claim or a volume.

	switch obstacle := l.obstacle(p, counts); {
	case l.followsAlready(id):
		p.reason = "it follows the topology already"
	case verdict.Safety != scaling.Safe:
		p.reason = verdict.Reason
	case obstacle != "":
		return p.left(obstacle)
	default:
		p.reason, p.scaled = verdict.Reason, true
	}
	return p
}

// obstacle says why a workload that is safe to scale is left alone all the same.
func (l *lab) obstacle(p plan, counts trials) string {
	switch {
	case p.count != nil && l.isUsers(p.count.key):
		return "your values set " + p.count.path()
	case slices.ContainsFunc(l.prepared.Spec.Patches, func(patch render.Patch) bool {
		return patch.Target.Matches(p.ID()) && untyped.Map(patch.Patch["spec"])["replicas"] != nil
	}):
		return "a patch of yours sets its count"
	case p.election != nil && l.isUsers(p.election.key):
		return "your values turn its leader election off (" + p.election.path() + ")"
	case p.count != nil && p.count.replaces:
		return "a change of " + p.count.path() + " would rename or replace a workload"
	case p.Autoscaled && p.MaxReplicas < 2:
		return "its autoscaler allows only one replica"
	case p.count == nil && counts.refused() != nil:
		return "the chart refuses a change of " + counts.refused().path()
	}
	return ""
}

func (l *lab) followsAlready(id manifest.ID) bool {
	alone, spread := l.before[l.oneNode].workload(id), l.before[l.zones].workload(id)
	return alone == nil || spread == nil || alone.Replicas != spread.Replicas
}
