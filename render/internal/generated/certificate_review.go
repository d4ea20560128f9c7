package generated

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/manifest"
)

// reviewCertificates fails if a field needs a certificate that cannot be issued, and warns of certificates that will
// expire. Those that the chart keeps through lookup show only in install, which may be nil.
func reviewCertificates(solved, install *solution) (warnings []string, renewAt time.Time, err error) {
	uses := solved.certificateUses(func(*call) bool { return true })
	if install != nil {
		uses = append(uses, install.certificateUses(func(c *call) bool {
			return c.assigned.keptByChart && !slices.ContainsFunc(uses, func(u callUse) bool { return u.call.Text == c.Text })
		})...)
	}
	var holders []manifest.ID
	for _, u := range uses {
		holders = append(holders, u.id())
	}
	for i, u := range uses {
		c := u.call
		if i > 0 && uses[i-1].call == c {
			continue
		}
		if !c.renewAt.IsZero() && (renewAt.IsZero() || c.renewAt.Before(renewAt)) {
			renewAt = c.renewAt
		}
		// A CA is replaced only if --regenerate names every object that depends on it, so the advice names them all.
		describe := func(problem string) string {
			return fmt.Sprintf("%s: %s; to replace the CA and all that it signed, pass %s", u.id(), problem, regenerateFlags(holders))
		}
		if c.failure != "" {
			return nil, renewAt, errors.New(describe(c.failure))
		}
		if c.warning != "" {
			warnings = append(warnings, describe(c.warning))
		}
	}
	return warnings, renewAt, nil
}

// certificateUses lists the fields that contain a certificate or a key itself. A CA that is in no field is left out,
// since no client can rely on it.
func (s *solution) certificateUses(matches func(*call) bool) []callUse {
	var uses []callUse
	for _, c := range s.calls {
		for _, u := range s.trace.byCall[c.id] {
			if (c.kind == rootOfTrust || c.kind == issuedCertificate) && u.via == nil && !u.isPodAnnotation() && matches(c) {
				uses = append(uses, callUse{u, c})
			}
		}
	}
	return uses
}
