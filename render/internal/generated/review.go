package generated

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/manifest"
)

// reviewCertificates fails on a certificate that is needed and cannot be made, and warns of those that expire.
// install may be nil. Only it shows the certificates that the chart keeps through lookup.
func reviewCertificates(solved, install *solution) (warnings []string, renewAt time.Time, err error) {
	held := solved.heldCertificates(func(*draw) bool { return true })
	if install != nil {
		held = append(held, install.heldCertificates(func(d *draw) bool {
			return d.start.fixed && !slices.ContainsFunc(held, func(a arrival) bool { return a.draw.Text == d.Text })
		})...)
	}
	var holders []manifest.ID
	for _, a := range held {
		holders = append(holders, a.id())
	}
	for i, a := range held {
		d := a.draw
		if i > 0 && held[i-1].draw == d {
			continue
		}
		if !d.renewAt.IsZero() && (renewAt.IsZero() || d.renewAt.Before(renewAt)) {
			renewAt = d.renewAt
		}
		// A CA is replaced only when all that depends on it is named.
		describe := func(problem string) string {
			return fmt.Sprintf("%s: %s; to replace the CA and all that it signed, pass %s", a.id(), problem, regenerateFlags(holders))
		}
		if d.fault != "" {
			return nil, renewAt, errors.New(describe(d.fault))
		}
		if d.warning != "" {
			warnings = append(warnings, describe(d.warning))
		}
	}
	return warnings, renewAt, nil
}

// heldCertificates lists where certificates and keys land by themselves. Nobody relies on a CA that nobody holds.
func (s *solution) heldCertificates(matches func(*draw) bool) []arrival {
	var held []arrival
	for _, d := range s.draws {
		for _, l := range s.trace.byDraw[d.id] {
			if (d.kind == anchor || d.kind == issued) && l.via == nil && !l.isPodAnnotation() && matches(d) {
				held = append(held, arrival{l, d})
			}
		}
	}
	return held
}
