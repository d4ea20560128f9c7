package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/topoform/topoform/render/internal/draw"
)

// renderer is one call of Render. Mostly that is one pass; keeping live values takes a few.
type renderer struct {
	Input

	ledger *draw.Ledger
	// settled holds the values that are certain: remembered, or found in the cluster.
	settled     map[string]draw.Value
	regenerated map[string]bool
	live        *liveObjects
	decoder     *decoder
	// clock is what templates take for the present.
	clock    time.Time
	warnings []string
	tactics  tactics
}

func newRenderer(in Input) *renderer {
	in.Namespace = cmp.Or(in.Namespace, "default")
	r := &renderer{Input: in, clock: time.Now(), live: &liveObjects{lookup: in.Lookup, read: map[reference]map[string]any{}}}
	r.decoder = newDecoder(in.Environment)
	if in.Pinned {
		r.clock = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	r.ledger = draw.NewLedger(in.Generated, cmp.Or(in.Now, r.clock), in.Pinned)
	r.settled = maps.Clone(r.ledger.Values)
	// In UTC, or the operator and a laptop would render different dates.
	if !in.Moment.Time.IsZero() {
		r.clock = in.Moment.Time.UTC()
	}
	return r
}

// scene is what differs between passes.
type scene struct {
	ledger  *draw.Ledger
	upgrade bool
	pretend pretence
	// later moves the clock.
	later time.Duration
}

// pretence answers a lookup in place of the cluster, if it returns true. It may be nil.
type pretence func(reference) (map[string]any, bool)

// pass renders the templates once.
type pass struct {
	*renderer
	scene scene

	out   *Output
	user  map[string]any
	draws []*draw.Draw
	// texts is filled on demand.
	texts fieldTexts
	// computed names the templates of values so far.
	computed []string
	// These also cover templates of values.
	usesMoment, usesClock bool
}

// Memory is measured for the whole process, so one runaway chart stops every render that is under way.
// retrying lets each try again in turn, and only the culprit fails twice.
var (
	retrying sync.Mutex
	// These count the passes of all renders, and tell one that has run alone.
	begun, ended atomic.Int64
)

func (r *renderer) render(ctx context.Context, s scene) (*pass, error) {
	p := &pass{renderer: r, scene: s}
	endedBefore := ended.Load()
	begun.Add(1)
	defer ended.Add(1)
	err := p.run(ctx)
	if errors.Is(err, errTooMuchMemory) && begun.Load()-endedBefore > 1 {
		retrying.Lock()
		defer retrying.Unlock()
		runtime.GC()
		debug.FreeOSMemory() // Only a second collection frees what fmt keeps in its pool.
		p = &pass{renderer: r, scene: s}
		err = p.run(ctx)
	}
	if failed, ok := errors.AsType[*templateError](err); ok {
		err = r.masker(p.user, failed.drawn).Error(err)
	}
	return p, err
}

func (p *pass) run(ctx context.Context) (err error) {
	if err := chartutil.ValidateReleaseName(p.Name); err != nil {
		return fmt.Errorf("release name %q must be up to 53 lower-case letters, digits, dots and dashes", p.Name)
	}
	if p.user, err = p.Values.merge(func(name string, template []byte) (map[string]any, error) {
		return p.compute(ctx, name, template, p.Values.getenv)
	}); err != nil {
		return err
	}
	root, values, err := p.coalesce(ctx)
	if err != nil {
		return err
	}
	p.out = newOutput(root, p.decoder)
	capabilities, err := p.capabilities(root)
	if err != nil {
		return err
	}

	validated := p.validateInBackground(ctx, root, values)
	run := p.newRun(ctx)
	if err := run.instrument(root, p.Chart.templates, values, &p.tactics); err != nil {
		return err
	}
	files, err := run.render(ctx, root, chartutil.Values{"Capabilities": capabilities, "Release": p.release(), "Values": values})
	if p.tactics.escalate(run, err) {
		*p = pass{renderer: p.renderer, scene: p.scene}
		return p.run(ctx)
	} else if err == nil {
		p.collect(run)
		err = p.out.read(p.Chart.Name(), files)
	}
	// Values that the schema refuses explain any other failure.
	if err := cmp.Or(validated(), err); err != nil {
		return err
	}
	return p.amend(ctx, p.out)
}

// newRun gives the engine a ledger of its own, since a run that is stopped may go on for a moment.
func (p *pass) newRun(ctx context.Context) *engineRun {
	return &engineRun{
		rewritten: map[string]string{}, printed: map[string]string{},
		trail: draw.NewTrail(p.scene.ledger.Fork()), clock: p.clock.Add(p.scene.later), user: p.user,
		keepsPasswords: p.Protect != Unprotected,
		lookup: func(ref reference) (map[string]any, error) {
			if p.scene.pretend != nil {
				if content, answered := p.scene.pretend(ref); answered {
					return content, nil
				}
			}
			return p.live.get(ctx, ref)
		},
	}
}

// collect takes what a finished run drew.
func (p *pass) collect(run *engineRun) {
	*p.scene.ledger = *run.trail.Ledger
	p.usesMoment, p.usesClock = p.usesMoment || run.usesMoment, p.usesClock || run.usesClock
	seen := map[string]bool{}
	p.draws = slices.DeleteFunc(append(p.draws, run.trail.Draws...), func(d *draw.Draw) bool {
		again := seen[d.Key]
		seen[d.Key] = true
		return again
	})
}

func (p *pass) release() map[string]any {
	return map[string]any{
		"Name":      p.Name,
		"Namespace": p.Namespace,
		"IsUpgrade": p.scene.upgrade,
		"IsInstall": !p.scene.upgrade,
		"Revision":  max(p.Moment.Revision, 1),
		// Charts put this in selectors, which cannot change when a release is adopted.
		"Service": "Helm",
	}
}
