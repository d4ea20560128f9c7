package operator

import (
	"time"

	"github.com/topoform/topoform/manifest"
)

const (
	// freeRepairs of one object in a row are made at once. A person seldom needs more, and a controller never stops.
	freeRepairs = 10
	// truce is how long an object must be left alone, beyond its last pause, for a fight to be over.
	truce    = time.Minute
	maxPause = 10 * time.Minute
)

// fights slows the repair of objects that someone keeps changing back, so that neither side loops hot.
type fights map[manifest.ID]fight

type fight struct {
	repairs int
	// resume is the earliest time for the next repair.
	resume time.Time
}

// repairing counts a repair, and reports whether it is the one that makes this a fight.
func (f fights) repairing(id manifest.ID, now time.Time) (began bool) {
	next := fight{repairs: f[id].repairs + 1, resume: now}
	if next.repairs > freeRepairs {
		next.resume = now.Add(doubled(2*time.Second, next.repairs-freeRepairs, maxPause))
	}
	f[id] = next
	return next.repairs == freeRepairs+1
}

// sort tells the drifted objects that are due for repair from those that are left for now.
func (f fights) sort(drifted map[manifest.ID]bool, now time.Time) (due, left []manifest.ID) {
	for id, fight := range f {
		if !now.Before(fight.resume.Add(truce)) {
			delete(f, id)
		}
	}
	for id := range drifted {
		if now.Before(f[id].resume) {
			left = append(left, id)
		} else {
			due = append(due, id)
		}
	}
	return due, left
}

// next returns when a pause or a fight next ends.
func (f fights) next(now time.Time) (next time.Time) {
	for _, fight := range f {
		for _, end := range []time.Time{fight.resume, fight.resume.Add(truce)} {
			if fight.repairs > freeRepairs && end.After(now) {
				next = earliest(next, end)
			}
		}
	}
	return next
}

func (f fights) count() (contested int) {
	for _, fight := range f {
		if fight.repairs > freeRepairs {
			contested++
		}
	}
	return contested
}
