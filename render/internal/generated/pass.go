package generated

import (
	"cmp"
	"context"
	"time"

	"github.com/topoform/topoform/render/internal/documents"
)

// scenario is what a render is told about the release and the cluster.
type scenario struct {
	upgrade bool
	// isReal is set for a render that may be applied. Only its lookups count as inputs of the release.
	isReal bool
	// If overrideLookup is set, lookup returns its result in place of the live object.
	overrideLookup func(ref Ref, live map[string]any) map[string]any
	clockOffset    time.Duration
	supplied       map[string]any
	waived         []string
}

// pass is one render, with the calls that it made.
type pass struct {
	Rendering
	*Generator
	scenario  scenario
	namespace string
	// lookups holds the objects that the templates looked up, and whether each was found.
	lookups map[Ref]bool
	objects *snapshot
	// postRenderRun is the run from which the post-renderer's output for this render is known or predicted. It may be
	// nil.
	postRenderRun *postRenderRun
}

// probeSeed is the seed of the values that a probe changes.
const probeSeed = "probe"

func (r *resolver) newGenerator(assign func(*call) assignment) *Generator {
	g := &Generator{now: r.Now, assign: assign, needsFormat1Key: r.hasFormat1, byID: map[string]*call{}, counts: map[ordinalKey]int{}}
	if r.Repeatable {
		g.seed = goldenSeed
		g.needsFormat1Key = true
	}
	return g
}

func (r *resolver) render(ctx context.Context, s scenario, g *Generator) (_ *pass, err error) {
	p := &pass{Generator: g, scenario: s, namespace: r.Namespace, lookups: map[Ref]bool{}, postRenderRun: r.lastRun}
	read := r.Read
	if s.isReal {
		read = r.Lookup
	}
	lookup := func(ctx context.Context, ref Ref) (map[string]any, error) {
		content, err := read(ctx, ref)
		if err == nil && s.overrideLookup != nil {
			content = s.overrideLookup(ref, content)
		}
		p.lookups[ref] = content != nil
		return content, err
	}
	p.Rendering, err = r.Render(ctx, Scenario{
		Generator: g, Lookup: lookup, Upgrade: s.upgrade, IsProbe: g.seed == probeSeed, Later: s.clockOffset, Supplied: s.supplied, Waived: s.waived,
	})
	return p, err
}

// probe renders a scenario with the same values as base, except that the changed calls get different ones.
func (r *resolver) probe(ctx context.Context, base *pass, s scenario, changed []*call) (*pass, error) {
	avoid := make(map[string]*call, len(changed))
	for _, c := range changed {
		avoid[c.id] = c
	}
	g := r.newGenerator(func(c *call) assignment {
		if counterpart := base.byID[c.id]; counterpart != nil && avoid[c.id] == nil {
			return assignment{Content: counterpart.Content, known: true, keptByChart: counterpart.assigned.keptByChart}
		}
		return assignment{}
	})
	g.seed = probeSeed
	g.avoid = avoid
	g.needsFormat1Key = false
	g.withSymbols = r.probesWithSymbols
	s.isReal = false
	probe, err := r.render(ctx, s, g)
	probe.postRenderRun = base.postRenderRun // The two renders are compared, so their objects need the same names.
	return probe, err
}

// Documents returns the post-renderer's output if it has run on this render, and otherwise the templates' output.
func (p *pass) Documents() *documents.Set {
	if p.isPostRendered() {
		return p.postRenderRun.output
	}
	return p.Rendering.Documents()
}

// snapshot returns the objects as they would be applied.
func (p *pass) snapshot() *snapshot {
	if p.objects == nil {
		p.objects = newSnapshot(p.Documents().Applied(), p.namespace)
		if p.postRenderRun != nil && !p.isPostRendered() {
			p.objects = p.postRenderRun.predict(p.objects, p.namespace)
		}
	}
	return p.objects
}

func (p *pass) contents() map[string]Content {
	contents := map[string]Content{}
	for _, c := range p.calls {
		contents[c.id] = c.Content
	}
	return contents
}

// objectName returns the name that a snapshot has for the object of a lookup. A snapshot files an object without a
// namespace under the release's.
func (r *resolver) objectName(ref Ref) string {
	ref.Namespace = cmp.Or(ref.Namespace, r.Namespace)
	return ref.object()
}
