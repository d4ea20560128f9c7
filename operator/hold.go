package operator

import (
	"fmt"
	"slices"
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

// see notes a value, and returns when it will have lasted for the hold. That is zero where there is nothing
// to wait for: the value is the present one, or the first.
func (h *held[T]) see(value T, hold time.Duration, now time.Time) (due time.Time) {
	var none T
	if value == h.Value || h.Value == none {
		*h = held[T]{Value: value}
		return time.Time{}
	}
	if value != h.Next {
		h.Next, h.Since = value, now.UTC()
	}
	return h.Since.Add(hold)
}

// take makes the next value the present one if it is due, and otherwise returns when it will be.
func (h *held[T]) take(due, now time.Time) (pending time.Time) {
	if due.IsZero() || now.Before(due) {
		return due
	}
	*h = held[T]{Value: h.Next}
	return time.Time{}
}

// see moves the shape toward the facts, and returns when it is next due to move, if it is.
func (s *shape) see(facts *topology.Facts, holds Holds, now time.Time) (due time.Time) {
	var modeDue [2]time.Time
	pools := [2]*poolShape{&s.ControlPlane, &s.Workers}
	for i, seen := range [2]topology.Pool{facts.ControlPlane, facts.Workers} {
		// A quorum that grew for a surge node could not follow it back, so it gets the longer hold both ways.
		pool, modeHold, quorumHold := pools[i], holds.Up, holds.Down
		if facts.Source == topology.FromOpenShift && seen.Mode != pool.Mode.Value {
			modeHold, quorumHold = 0, 0
		} else if seen.Mode.Below(pool.Mode.Value) {
			modeHold = holds.Down
		}
		modeDue[i] = pool.Mode.see(seen.Mode, modeHold, now)
		due = earliest(due, pool.Quorum.take(pool.Quorum.see(seen.Quorum, quorumHold, now), now))
	}
	// Nodes join one by one. Modes that fall due close together change together, with one exit.
	if first, last := modeDue[0], modeDue[1]; !first.IsZero() && !last.IsZero() && last.Sub(first).Abs() < holds.Up {
		last = slices.MaxFunc(modeDue[:], time.Time.Compare)
		modeDue = [2]time.Time{last, last}
	}
	for i, pool := range pools {
		due = earliest(due, pool.Mode.take(modeDue[i], now))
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
