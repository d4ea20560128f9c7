package render

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/draw"
)

// Generated holds what a release's templates have drawn, by the place that drew it. It is stored as JSON.
// Nothing is dropped because a render did not draw it: many charts draw only while lookup finds nothing.
type Generated map[string]draw.Value

// Secrets lists the values that must not be shown, which are all but certificates.
func (g Generated) Secrets() []string {
	var secrets []string
	for key, value := range g {
		if value.Secret() != "" && !isStandIn(key) {
			secrets = append(secrets, value.Secret())
		}
	}
	return secrets
}

// Refresh brings objects that were rendered with the values of then up to those of g, in place. It lets a
// rollback keep a password that was regenerated, or a certificate that was renewed, in the meantime.
func (g Generated) Refresh(objects []*manifest.Object, then Generated) {
	then = maps.Clone(then)
	maps.DeleteFunc(then, func(key string, _ draw.Value) bool { return isStandIn(key) })
	if refresh := draw.Refresher(then, g); refresh != nil {
		for _, object := range objects {
			object.Object = replaceText(object.Object, refresh).(map[string]any)
		}
	}
}

// stable renders so that no generated value changes unasked.
func (r *renderer) stable(ctx context.Context) (*pass, error) {
	actual := scene{ledger: r.ledger, upgrade: r.Moment.Upgrade}
	var err error
	if len(r.Regenerate) > 0 {
		if actual.pretend, err = r.regenerate(ctx); err != nil {
			return nil, err
		}
	}
	var drawn []place
	if r.Protect == Adopting {
		if drawn, err = r.learnFirstInstall(ctx); err != nil {
			return nil, err
		}
	}

	p, err := r.render(ctx, actual)
	if err != nil {
		if p = r.withLostSecrets(ctx, actual); p == nil {
			return nil, err
		}
	}
	if p, err = p.followMoved(ctx); err != nil {
		return nil, err
	}
	if r.Protect == Unprotected {
		return p, nil
	}
	if p, err = p.recoverLive(ctx); err != nil {
		return nil, err
	}
	if err := p.refuseReplacing(ctx); err != nil {
		return nil, err
	}
	if err := p.anticipateChecksums(ctx); err != nil || r.Protect != Adopting {
		return p, err
	}
	return p, p.keepUnrepeatable(ctx, drawn)
}

// followMoved gives remembered values their new keys, and renders again.
func (p *pass) followMoved(ctx context.Context) (*pass, error) {
	moved := p.ledger.Moved(p.draws)
	// A value that lookup has brought back is still in its old place.
	maps.DeleteFunc(moved, func(_, old string) bool { return len(p.holding(p.ledger.Values[old].Text)) > 0 })
	if len(moved) == 0 {
		return p, nil
	}
	for key, old := range moved {
		p.settled[key] = p.ledger.Values[old]
		delete(p.settled, old)
		delete(p.ledger.Values, old)
		delete(p.ledger.Fresh, key)
	}
	maps.Copy(p.ledger.Values, p.settled)
	return p.render(ctx, p.scene)
}

// firstInstall is the scene in which a chart draws all that it ever will, for the objects that are hidden.
func (r *renderer) firstInstall(hidden func(reference) bool) scene {
	return scene{ledger: r.ledger, pretend: func(ref reference) (map[string]any, bool) { return nil, hidden(ref) }}
}

// withLostSecrets is for a chart that fails to upgrade when lookup does not find its Secret, lest it draw
// another password. If the password is remembered, the chart is shown the Secret as it was made.
func (r *renderer) withLostSecrets(ctx context.Context, actual scene) *pass {
	lost := r.live.missingSecrets()
	if !actual.upgrade || len(r.Generated) == 0 || len(lost) == 0 {
		return nil
	}
	install, err := r.render(ctx, scene{ledger: r.ledger.Fork(), pretend: actual.pretend})
	if err != nil || len(install.scene.ledger.Fresh) > len(r.ledger.Fresh) {
		return nil
	}
	actual.pretend = install.serving(func(ref reference) bool { return slices.Contains(lost, ref) }, actual.pretend)
	if p, err := r.render(ctx, actual); err == nil {
		return p
	}
	return nil
}

// finish completes the output of the last pass.
func (r *renderer) finish(p *pass) (*Output, error) {
	out := p.out
	r.decoder.previous = nil
	out.Generated, out.UsesMoment, out.UserValues = maps.Clone(r.ledger.Values), p.usesMoment, p.user
	if r.Chart.root.Metadata.Deprecated {
		r.warnings = append(r.warnings, fmt.Sprintf("chart %s is deprecated", r.Chart.Name()))
	}
	for _, d := range p.draws {
		if !d.RenewAt.IsZero() && (out.RenewAt.IsZero() || d.RenewAt.Before(out.RenewAt)) {
			out.RenewAt = d.RenewAt
		}
		if d.Fault == "" && d.Warning == "" {
			continue
		}
		holders := p.holders(d.Value.Text)
		if len(holders) == 0 {
			continue
		}
		// A CA is replaced only when all that depends on it is named.
		advice := "to replace the CA and all that it signed, pass " + regenerateFlags(p.certificateHolders())
		if d.Fault != "" {
			return nil, fmt.Errorf("%s: %s; %s", holders[0], d.Fault, advice)
		}
		r.warnings = append(r.warnings, fmt.Sprintf("%s: %s; %s", holders[0], d.Warning, advice))
	}
	out.Warnings = slices.Concat(r.Chart.warnings, out.Warnings, r.warnings)
	return out, p.restoreStandIns()
}
