package operator

import (
	"fmt"
	"time"

	"github.com/topoform/topoform/topology"
)

// shape is the topology that releases are rendered for. It trails what nodes show, because they come and
// go during an upgrade. It is stored, so that a restart neither cuts a hold short nor starts it again.
type shape struct {
	ControlPlane poolShape `json:"controlPlane"`
	Workers      poolShape `json:"workers"`
}

type poolShape struct {
	Mode   held[topology.Mode] `json:"mode"`
	Quorum held[int]           `json:"quorum"`
}

// held is a value, and the other one that has been seen without a break since some time.
type held[T comparable] struct {
	Value T         `json:"value"`
	Next  T         `json:"next,omitzero"`
	Since time.Time `json:"since,omitzero"`
}

// see takes a value once it has lasted for the hold, and otherwise returns when it will have.
// The first value is taken at once.
func (h *held[T]) see(value T, hold time.Duration, now time.Time) (due time.Time) {
	var none T
	if value != h.Next {
		h.Next, h.Since = value, now.UTC()
	}
	if due = h.Since.Add(hold); value != h.Value && h.Value != none && now.Before(due) {
		return due
	}
	*h = held[T]{Value: value}
	return time.Time{}
}

// see moves the shape toward the facts, and returns when it is next due to move, if it is.
func (s *shape) see(facts *topology.Facts, options *Options, now time.Time) (due time.Time) {
	for pool, seen := range map[*poolShape]topology.Pool{&s.ControlPlane: facts.ControlPlane, &s.Workers: facts.Workers} {
		// A quorum that grew for a surge node could not follow it back, so it gets the longer hold both ways.
		modeHold, quorumHold := options.HoldUp, options.HoldDown
		if facts.Source == topology.FromOpenShift && seen.Mode != pool.Mode.Value {
			modeHold, quorumHold = 0, 0
		} else if seen.Mode.Below(pool.Mode.Value) {
			modeHold = options.HoldDown
		}
		due = earliest(due, pool.Mode.see(seen.Mode, modeHold, now), pool.Quorum.see(seen.Quorum, quorumHold, now))
	}
	return due
}

// inherit starts from the most redundant shape that any release was last applied for, so that an
// operator which first starts while nodes are away does not act on that at once.
func (s *shape) inherit(recorded *topology.Facts) {
	if recorded == nil {
		return
	}
	for pool, was := range map[*poolShape]topology.Pool{&s.ControlPlane: recorded.ControlPlane, &s.Workers: recorded.Workers} {
		if pool.Mode.Value.Below(was.Mode) {
			pool.Mode.Value = was.Mode
		}
		pool.Quorum.Value = max(pool.Quorum.Value, was.Quorum)
	}
}

// on returns the facts with this shape.
func (s *shape) on(facts *topology.Facts) *topology.Facts {
	shaped := *facts
	for pool, held := range map[*topology.Pool]poolShape{&shaped.ControlPlane: s.ControlPlane, &shaped.Workers: s.Workers} {
		*pool = pool.WithMode(held.Mode.Value)
		pool.Quorum = held.Quorum.Value
	}
	return &shaped
}

func (s *shape) known() bool { return s.Workers.Mode.Value != "" }

func (s *shape) modes() string {
	return fmt.Sprintf("controlPlane %s, workers %s", s.ControlPlane.Mode.Value, s.Workers.Mode.Value)
}
