// Package effect tells what a change will do beyond the fields that it changes: which pods restart, whether anything
// still serves meanwhile, what they will fail to see or find, and what an upgrade would refuse.
//
// It sends no request. [OnPods] and [OnUpgrade] need only the objects before and after. [Pods] lists the pods that a
// change creates, and [OnNodes] and [OnQuota] judge them against what the caller has read from a cluster.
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

// Names lists the names from the gravest to the mildest.
func Names() []Name {
	return []Name{UpgradeRefused, PodRefused, CannotSchedule, MissingReference, Outage, StaleConfig, Restarts}
}

// Effect is one consequence of a change for one object.
type Effect struct {
	Name   Name        `json:"effect"`
	Object manifest.ID `json:"object"`
	// Cause is the object whose change or absence brings it about, if that is another.
	Cause   manifest.ID `json:"cause,omitzero"`
	Message string      `json:"message"`
	Fix     string      `json:"fix,omitempty"`
	// Blocking is set where the effect is certain, and an apply is refused for it.
	Blocking bool `json:"blocking,omitempty"`
}

// String gives the effect in one line.
func (e Effect) String() string {
	return fmt.Sprintf("%s: %s", e.Object, e.Reason())
}

// Reason is the line without the object.
func (e Effect) Reason() string {
	reason := fmt.Sprintf("%s (%s)", e.Message, e.Name)
	if e.Fix != "" {
		reason += "; fix: " + e.Fix
	}
	return reason
}

// Compare puts the gravest first.
func (e Effect) Compare(other Effect) int {
	return cmp.Or(slices.Index(Names(), e.Name)-slices.Index(Names(), other.Name),
		e.Object.Compare(other.Object), cmp.Compare(e.Message, other.Message))
}

// Sorted joins lists of effects, with the gravest first and each only once.
func Sorted(lists ...[]Effect) []Effect {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(lists...)), Effect.Compare))
}

// Masked returns the effects with their messages passed through hide. They may quote keys, and an apiserver's words.
func Masked(effects []Effect, hide func(string) string) []Effect {
	masked := slices.Clone(effects)
	for i := range masked {
		masked[i].Message = hide(masked[i].Message)
	}
	return masked
}

// some lists the first few items.
func some(items []string) string {
	const shown = 5
	if len(items) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
