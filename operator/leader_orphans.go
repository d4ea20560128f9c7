package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/topoform/topoform/release"
)

// orphanInterval is how often the leader checks whether an orphaned release still exists.
const orphanInterval = time.Minute

// reportOrphans records an Event for each release that has left the release file, and removes the operator's name from
// its record. It never deletes the release, because a line that is lost in an edit must not cost a database. It returns
// when to check again.
func (l *leader) reportOrphans(ctx context.Context) (due time.Time) {
	for key := range l.orphans {
		if l.workers[key] != nil {
			delete(l.orphans, key)
		}
	}
	for key, lastHealthy := range l.state.Releases {
		if !lastHealthy.Orphaned {
			continue
		}
		next, reported := l.orphans[key]
		if !time.Now().Before(next) {
			namespace, name := key.split()
			err := l.runner(nil).Disown(ctx, namespace, name)
			if errors.Is(err, release.ErrNotFound) {
				delete(l.state.Releases, key)
				delete(l.orphans, key)
				continue
			} else if err != nil && !reported {
				l.options.Log.Warn("cannot give up an orphaned release; suspend it before deleting it", "release", key, "error", err)
			}
			if !reported {
				l.events.warning(ctx, "ReleaseOrphaned", fmt.Sprintf("release %s has left the release file, and is left as it is; "+
					"put it back, or run topoform delete %s -n %s", key, name, namespace))
			}
			l.orphans[key] = time.Now().Add(orphanInterval)
		}
		due = earliest(due, l.orphans[key])
	}
	return due
}
