package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/topoform/topoform/release"
)

// orphanInterval paces the look at whether someone has deleted an orphan, or taken it over.
const orphanInterval = time.Minute

// reportOrphans tells of each release that has left the file, and gives it up. It never deletes one: a
// line lost in an edit must not cost a database. It returns when to look again.
func (l *leader) reportOrphans(ctx context.Context) (due time.Time) {
	for key := range l.orphans {
		if l.workers[key] != nil {
			delete(l.orphans, key)
		}
	}
	for key, rolledOut := range l.state.Releases {
		if !rolledOut.Orphaned {
			continue
		}
		next, told := l.orphans[key]
		if !time.Now().Before(next) {
			namespace, name := key.split()
			err := l.runner(nil).Disown(ctx, namespace, name)
			if errors.Is(err, release.ErrNotFound) {
				delete(l.state.Releases, key)
				delete(l.orphans, key)
				continue
			} else if err != nil && !told {
				l.options.Log.Warn("cannot give up an orphaned release; suspend it before deleting it", "release", key, "error", err)
			}
			if !told {
				l.announce.warning(ctx, "ReleaseOrphaned", fmt.Sprintf("release %s has left the release file, and is left as it is; "+
					"put it back, or run topoform delete %s -n %s", key, name, namespace))
			}
			l.orphans[key] = time.Now().Add(orphanInterval)
		}
		due = earliest(due, l.orphans[key])
	}
	return due
}
