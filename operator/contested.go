package operator

import (
	"time"

	"github.com/topoform/topoform/manifest"
)

const (
	// freeRepairs of one object in a row are made at once. A person seldom needs more, and a controller never stops.
	freeRepairs = 10
	// quietPeriod is how long an object must be left alone, beyond its last pause, for a contest to be over.
	quietPeriod = time.Minute
	maxPause    = 10 * time.Minute
)

// contested slows the repair of objects that someone keeps changing back, so that neither side loops hot.
type contested map[manifest.ID]contest

type contest struct {
	repairs int
	// resume is the earliest time for the next repair.
	resume time.Time
}

// repairing counts a repair, and reports whether it is the one that makes this a contest.
func (c contested) repairing(id manifest.ID, now time.Time) (began bool) {
	next := contest{repairs: c[id].repairs + 1, resume: now}
	if next.repairs > freeRepairs {
		next.resume = now.Add(doubled(2*time.Second, next.repairs-freeRepairs, maxPause))
	}
	c[id] = next
	return next.repairs == freeRepairs+1
}

// sort tells the drifted objects that are due for repair from those that are left for now.
func (c contested) sort(drifted map[manifest.ID]bool, now time.Time) (due, paused []manifest.ID) {
	for id, contest := range c {
		if !now.Before(contest.resume.Add(quietPeriod)) {
			delete(c, id)
		}
	}
	for id := range drifted {
		if now.Before(c[id].resume) {
			paused = append(paused, id)
		} else {
			due = append(due, id)
		}
	}
	return due, paused
}

// next returns when a pause or a contest next ends.
func (c contested) next(now time.Time) (next time.Time) {
	for _, contest := range c {
		for _, end := range []time.Time{contest.resume, contest.resume.Add(quietPeriod)} {
			if contest.repairs > freeRepairs && end.After(now) {
				next = earliest(next, end)
			}
		}
	}
	return next
}

func (c contested) count() (n int) {
	for _, contest := range c {
		if contest.repairs > freeRepairs {
			n++
		}
	}
	return n
}
