package operator

import (
	"time"

	"github.com/topoform/topoform/manifest"
)

const (
	// immediateRepairs is how many times in a row an object is repaired without delay. After that it is contested. A
	// person seldom makes more edits than this, while another controller never stops.
	immediateRepairs = 10
	// quietPeriod is how long after the end of its last pause an object's history is forgotten.
	quietPeriod = time.Minute
	maxPause    = 10 * time.Minute
)

// driftBackoff slows down the repair of objects that someone keeps changing back, so that the operator and another
// controller do not fight in a hot loop.
type driftBackoff map[manifest.ID]repairHistory

type repairHistory struct {
	repairs int
	// notBefore is the earliest time for the next repair.
	notBefore time.Time
}

// recordRepair counts a repair, and reports whether the object becomes contested with it.
func (b driftBackoff) recordRepair(id manifest.ID, now time.Time) (becameContested bool) {
	next := repairHistory{repairs: b[id].repairs + 1, notBefore: now}
	if next.repairs > immediateRepairs {
		next.notBefore = now.Add(exponentialDelay(2*time.Second, next.repairs-immediateRepairs, maxPause))
	}
	b[id] = next
	return next.repairs == immediateRepairs+1
}

// partition splits the drifted objects into those to repair now and those that must wait. It also drops expired
// histories.
func (b driftBackoff) partition(drifted map[manifest.ID]bool, now time.Time) (due, paused []manifest.ID) {
	for id, history := range b {
		if !now.Before(history.notBefore.Add(quietPeriod)) {
			delete(b, id)
		}
	}
	for id := range drifted {
		if now.Before(b[id].notBefore) {
			paused = append(paused, id)
		} else {
			due = append(due, id)
		}
	}
	return due, paused
}

// nextExpiry returns when the pause or the quiet period of a contested object next ends.
func (b driftBackoff) nextExpiry(now time.Time) (next time.Time) {
	for _, history := range b {
		for _, end := range []time.Time{history.notBefore, history.notBefore.Add(quietPeriod)} {
			if history.repairs > immediateRepairs && end.After(now) {
				next = earliest(next, end)
			}
		}
	}
	return next
}

func (b driftBackoff) contestedCount() (n int) {
	for _, history := range b {
		if history.repairs > immediateRepairs {
			n++
		}
	}
	return n
}
