package generated

import (
	"cmp"
	"context"
	"time"

	"github.com/topoform/topoform/render/internal/documents"
)

// scenario is what a render is told of the release and the cluster.
type scenario struct {
	upgrade bool
	// isReal is set where the result may be applied, so that its lookups are the templates' own.
	isReal bool
	// answer changes what lookup finds. It may be nil.
	answer   func(ref Ref, live map[string]any) map[string]any
	later    time.Duration
	supplied map[string]any
	waived   []string
}

// pass is one render.
type pass struct {
	Rendering
	*Generator
	scenario  scenario
	namespace string
	// lookups holds what the templates asked for, and whether they found it.
	lookups map[Ref]bool
	objects *snapshot
	// run tells what the post-renderer makes of the render. It may be nil.
	run *postRun
}

// probeSeed is the seed of the values that a probe changes.
const probeSeed = "probe"

func (r *resolver) newGenerator(startOf func(*draw) start) *Generator {
	g := &Generator{now: r.Now, keys: &r.keys, startOf: startOf, wantsPath: r.hasFormat1, byID: map[string]*draw{}, counts: map[counter]int{}}
	if r.Repeatable {
		g.seed, g.wantsPath = pinnedSeed, true
	}
	return g
}

func (r *resolver) render(ctx context.Context, s scenario, g *Generator) (_ *pass, err error) {
	p := &pass{Generator: g, scenario: s, namespace: r.Namespace, lookups: map[Ref]bool{}, run: r.lastRun}
	read := r.Read
	if s.isReal {
		read = r.Lookup
	}
	lookup := func(ctx context.Context, ref Ref) (map[string]any, error) {
		content, err := read(ctx, ref)
		if err == nil && s.answer != nil {
			content = s.answer(ref, content)
		}
		p.lookups[ref] = content != nil
		return content, err
	}
	p.Rendering, err = r.Render(ctx, Scenario{
		Generator: g, Lookup: lookup, Upgrade: s.upgrade, IsProbe: g.seed == probeSeed, Later: s.later, Supplied: s.supplied, Waived: s.waived,
	})
	return p, err
}

// probe renders a scenario with the values of base, but for the draws that are to be changed.
func (r *resolver) probe(ctx context.Context, base *pass, s scenario, changed []*draw) (*pass, error) {
	avoid := make(map[string]*draw, len(changed))
	for _, d := range changed {
		avoid[d.id] = d
	}
	g := r.newGenerator(func(d *draw) start {
		if twin := base.byID[d.id]; twin != nil && avoid[d.id] == nil {
			return start{Content: twin.Content, known: true, fixed: twin.start.fixed}
		}
		return start{}
	})
	g.seed, g.avoid, g.wantsPath, s.isReal = probeSeed, avoid, false, false
	g.withSymbols = r.probesWithSymbols
	probe, err := r.render(ctx, s, g)
	probe.run = base.run // The two are compared, and must have the same names.
	return probe, err
}

// Documents returns those of the post-renderer if it has run on them, and otherwise those of the templates.
func (p *pass) Documents() *documents.Set {
	if p.isPostRendered() {
		return p.run.output
	}
	return p.Rendering.Documents()
}

// snapshot returns the objects as they would be applied.
func (p *pass) snapshot() *snapshot {
	if p.objects == nil {
		p.objects = newSnapshot(p.Documents().Applied(), p.namespace)
		if p.run != nil && !p.isPostRendered() {
			p.objects = p.run.predict(p.objects, p.namespace)
		}
	}
	return p.objects
}

func (p *pass) contents() map[string]Content {
	contents := map[string]Content{}
	for _, d := range p.draws {
		contents[d.id] = d.Content
	}
	return contents
}

// objectOf names what a lookup asks for as a snapshot would. A cluster-scoped object has no namespace of its own.
func (r *resolver) objectOf(ref Ref) string {
	ref.Namespace = cmp.Or(ref.Namespace, r.Namespace)
	return ref.object()
}
