package operator

import (
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/topology"
)

// heldTopology is the topology that releases are rendered for. Nodes come and go during a cluster upgrade, so a
// detected change counts only after it has lasted for one of the [Holds]. It is part of the stored state, so that a
// restart neither shortens a hold nor starts it again.
type heldTopology struct {
	ControlPlane heldPool `json:"controlPlane"`
	Workers      heldPool `json:"workers"`
}

type heldPool struct {
	Mode   heldValue[topology.Mode] `json:"mode"`
	Quorum heldValue[int]           `json:"quorum"`
}

// heldValue is the Value in use. Next, if set, is a different value that has been detected continuously Since that
// time.
type heldValue[T comparable] struct {
	Value T         `json:"value"`
	Next  T         `json:"next,omitzero"`
	Since time.Time `json:"since,omitzero"`
}

// observe records a detected value, and returns when it will have lasted for the hold. It returns the zero time if the
// value is already in use or is the first one.
func (h *heldValue[T]) observe(value T, hold time.Duration, now time.Time) (due time.Time) {
	var none T
	if value == h.Value || h.Value == none {
		*h = heldValue[T]{Value: value}
		return time.Time{}
	}
	if value != h.Next {
		h.Next, h.Since = value, now.UTC()
	}
	return h.Since.Add(hold)
}

// promoteIfDue makes Next the value in use if due has come, and otherwise returns due.
func (h *heldValue[T]) promoteIfDue(due, now time.Time) (pending time.Time) {
	if due.IsZero() || now.Before(due) {
		return due
	}
	*h = heldValue[T]{Value: h.Next}
	return time.Time{}
}

// observe records the detected facts, and promotes the values whose hold has ended. It returns when the next hold ends.
func (s *heldTopology) observe(facts *topology.Facts, holds Holds, now time.Time) (due time.Time) {
	var modeDue [2]time.Time
	pools := [2]*heldPool{&s.ControlPlane, &s.Workers}
	for i, detected := range [2]topology.Pool{facts.ControlPlane, facts.Workers} {
		// A quorum gets the longer hold in both directions. If it grew for a surge node during an upgrade, it would be
		// too large for the nodes that remain.
		pool, modeHold, quorumHold := pools[i], holds.Up, holds.Down
		if facts.Source == topology.FromOpenShift && detected.Mode != pool.Mode.Value {
			modeHold, quorumHold = 0, 0
		} else if detected.Mode.Below(pool.Mode.Value) {
			modeHold = holds.Down
		}
		modeDue[i] = pool.Mode.observe(detected.Mode, modeHold, now)
		quorumDue := pool.Quorum.observe(detected.Quorum, quorumHold, now)
		due = earliest(due, pool.Quorum.promoteIfDue(quorumDue, now))
	}
	// Nodes join one by one. If both pools' modes are due at about the same time, change them together, so that the
	// operator exits only once.
	if first, last := modeDue[0], modeDue[1]; !first.IsZero() && !last.IsZero() && last.Sub(first).Abs() < holds.Up {
		last = slices.MaxFunc(modeDue[:], time.Time.Compare)
		modeDue = [2]time.Time{last, last}
	}
	for i, pool := range pools {
		due = earliest(due, pool.Mode.promoteIfDue(modeDue[i], now))
	}
	return due
}

// inherit raises the topology to the facts that a release was last applied for. An operator that first starts while
// nodes are down then waits for the hold before it scales anything down.
func (s *heldTopology) inherit(recorded *topology.Facts) {
	if recorded == nil {
		return
	}
	for pool, recordedPool := range map[*heldPool]topology.Pool{&s.ControlPlane: recorded.ControlPlane, &s.Workers: recorded.Workers} {
		if pool.Mode.Value.Below(recordedPool.Mode) {
			pool.Mode.Value = recordedPool.Mode
		}
		pool.Quorum.Value = max(pool.Quorum.Value, recordedPool.Quorum)
	}
}

// applyTo returns a copy of facts with the held modes and quorums.
func (s *heldTopology) applyTo(facts *topology.Facts) *topology.Facts {
	result := *facts
	for pool, held := range map[*topology.Pool]heldPool{&result.ControlPlane: s.ControlPlane, &result.Workers: s.Workers} {
		*pool = pool.WithMode(held.Mode.Value)
		pool.Quorum = held.Quorum.Value
	}
	return &result
}

func (s *heldTopology) isKnown() bool { return s.Workers.Mode.Value != "" }

func (s *heldTopology) describeModes() string {
	return fmt.Sprintf("controlPlane %s, workers %s", s.ControlPlane.Mode.Value, s.Workers.Mode.Value)
}
