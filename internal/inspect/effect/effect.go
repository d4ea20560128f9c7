// Package effect predicts the consequences of a change to a release: which pods restart, whether any pod serves
// meanwhile, which configuration they miss, and what an upgrade would refuse. It sends no request.
//
// The input is a [Change], and each result is an [Effect]. [OnPods] and [OnUpgrade] need only the objects before and
// after. [PodsOf] lists the pods that a change creates, and [OnNodes] and [OnQuota] check those against the nodes and
// quotas that the caller has read from a cluster.
package effect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// Name is a kind of effect.
type Name string

// The names.
const (
	UpgradeRefused   Name = "upgrade-refused"
	PodRefused       Name = "pod-refused"
	CannotSchedule   Name = "cannot-schedule"
	MissingReference Name = "missing-reference"
	Outage           Name = "outage"
	StaleConfig      Name = "stale-config"
	Restarts         Name = "restarts"
)

// Names lists the names from the most severe to the least.
func Names() []Name {
	return []Name{UpgradeRefused, PodRefused, CannotSchedule, MissingReference, Outage, StaleConfig, Restarts}
}

// Effect is one consequence of a change for one object.
type Effect struct {
	Name   Name        `json:"effect"`
	Object manifest.ID `json:"object"`
	// Cause is set if the change or absence of another object causes the effect.
	Cause   manifest.ID `json:"cause,omitzero"`
	Message string      `json:"message"`
	Fix     string      `json:"fix,omitempty"`
	// Blocking is set if the effect is certain, and apply refuses the change because of it.
	Blocking bool `json:"blocking,omitempty"`
}

// String gives the effect in one line.
func (e Effect) String() string {
	return fmt.Sprintf("%s: %s", e.Object, e.Reason())
}

// Reason is [Effect.String] without the object.
func (e Effect) Reason() string {
	reason := fmt.Sprintf("%s (%s)", e.Message, e.Name)
	if e.Fix != "" {
		reason += "; fix: " + e.Fix
	}
	return reason
}

// Compare orders effects with the most severe first.
func (e Effect) Compare(other Effect) int {
	return cmp.Or(slices.Index(Names(), e.Name)-slices.Index(Names(), other.Name),
		e.Object.Compare(other.Object), cmp.Compare(e.Message, other.Message))
}

// Sorted merges lists of effects, with the most severe first and without duplicates.
func Sorted(lists ...[]Effect) []Effect {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(lists...)), Effect.Compare))
}

// Masked returns the effects with their messages passed through hide. A message may quote a Secret's keys, or the
// apiserver.
func Masked(effects []Effect, hide func(string) string) []Effect {
	masked := slices.Clone(effects)
	for i := range masked {
		masked[i].Message = hide(masked[i].Message)
	}
	return masked
}

// joinFirstFew joins the first few items, and counts the rest.
func joinFirstFew(items []string) string {
	const shown = 5
	if len(items) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
