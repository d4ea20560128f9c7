package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/etcd"
	"github.com/topoform/topoform/internal/feature/snapshot"
	"github.com/topoform/topoform/release"
)

// firstBackupRetry is the delay after a failed backup. It doubles with each failure, but never delays the next
// scheduled backup.
const firstBackupRetry = 10 * time.Second

// backupJob backs up one etcd release on its schedule. It does not run in the release's worker, because a release that
// is suspended or cannot be applied still needs its backups.
type backupJob struct {
	*shared

	key     releaseKey
	spec    release.Backup
	started time.Time
	cancel  context.CancelFunc
}

// scheduleBackups starts a job for each release that has a backup schedule, and stops the jobs that are out of date.
func (l *leader) scheduleBackups(stop context.Context) {
	desired := l.state.Backups
	for key, job := range l.backupJobs {
		if spec, found := desired[key]; !found || spec != job.spec {
			job.cancel()
			delete(l.backupJobs, key)
			l.monitor.backups.forget(key)
		}
	}
	for key, spec := range desired {
		if l.backupJobs[key] == nil {
			ctx, cancel := context.WithCancel(stop)
			job := &backupJob{shared: l.shared, key: key, spec: spec, started: time.Now(), cancel: cancel}
			l.backupJobs[key] = job
			l.running.Go(func() { job.run(ctx) })
		}
	}
}

func (j *backupJob) run(ctx context.Context) {
	namespace, name := j.key.split()
	failures := j.monitor.backups.failures.WithLabelValues(namespace, name)
	j.monitor.backups.successes.WithLabelValues(namespace, name) // Export 0 now, or increase() would miss the first backup.
	for retry := firstBackupRetry; ctx.Err() == nil; {
		var due time.Time
		err := parallel.Catch(func() (err error) {
			due, err = j.backUpIfDue(ctx)
			return err
		})
		if err == nil {
			retry = firstBackupRetry
		} else if ctx.Err() == nil {
			failures.Inc()
			j.events.warning(ctx, "BackupFailed", fmt.Sprintf("release %s: %v", j.key, err))
			next, _ := j.spec.Next(time.Now())
			due = earliest(next, time.Now().Add(retry))
			retry = min(2*retry, time.Hour)
		}
		parallel.Sleep(ctx, time.Until(due))
	}
}

// backUpIfDue takes a backup if one is due, and returns when the next is. It reads the time of the last backup from the
// store, so a new leader neither repeats nor misses a backup, and bad credentials are reported at once.
func (j *backupJob) backUpIfDue(ctx context.Context) (next time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcd.BackupTimeout)
	defer cancel()
	namespace, name := j.key.split()
	settings, err := snapshot.LoadSettings(ctx, j.client, namespace, j.spec.Secret)
	if err != nil {
		return time.Time{}, err
	}
	store, err := snapshot.Open(j.spec.To, settings)
	if err != nil {
		return time.Time{}, err
	}
	backups, err := snapshot.List(ctx, store, namespace, name)
	if err != nil {
		return time.Time{}, err
	}
	last, now := j.started, time.Now()
	// Ignore backups that a wrong clock dated in the future, or none would be taken until then.
	backups = slices.DeleteFunc(backups, func(b snapshot.Name) bool { return b.Time.After(now) })
	if len(backups) > 0 {
		last = backups[len(backups)-1].Time
		j.monitor.backups.last.WithLabelValues(namespace, name).Set(float64(last.Unix()))
	}
	if due, err := j.spec.Next(last); err != nil || due.After(now) {
		return due, err
	}
	if err := j.backUp(ctx, store); err != nil {
		return time.Time{}, err
	}
	return j.spec.Next(time.Now())
}

// backUp takes a backup, and prunes old backups only if that has succeeded.
func (j *backupJob) backUp(ctx context.Context, store snapshot.Store) error {
	namespace, name := j.key.split()
	backup, err := etcd.BackUp(ctx, j.client, namespace, name, store)
	if err != nil {
		return err
	}
	defer j.garbageLeft.notify()
	j.monitor.backups.successes.WithLabelValues(namespace, name).Inc()
	j.monitor.backups.last.WithLabelValues(namespace, name).Set(float64(backup.Time.Unix()))
	j.events.normal(ctx, "BackedUp", fmt.Sprintf("release %s: %s", j.key, backup))
	if err := snapshot.Prune(ctx, store, namespace, name, j.spec.Keep); err != nil {
		backup.Warnings = append(backup.Warnings, err.Error())
	}
	for _, warning := range backup.Warnings {
		j.events.warning(ctx, "BackupWarning", fmt.Sprintf("release %s: %s", j.key, warning))
	}
	return nil
}

type backupMetrics struct {
	successes, failures *prometheus.CounterVec
	last                *prometheus.GaugeVec
}

func newBackupMetrics() backupMetrics {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Name: "topoform_etcd_" + name, Help: help}
	}
	return backupMetrics{
		successes: prometheus.NewCounterVec(prometheus.CounterOpts(opts("backups_total", "Backups that were stored and verified.")), releaseLabels()),
		failures:  prometheus.NewCounterVec(prometheus.CounterOpts(opts("backup_errors_total", "Attempts at a backup that failed.")), releaseLabels()),
		last:      prometheus.NewGaugeVec(prometheus.GaugeOpts(opts("last_backup_timestamp_seconds", "When the last backup in the store was taken.")), releaseLabels()),
	}
}

func (m backupMetrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.successes, m.failures, m.last}
}

func (m backupMetrics) forget(release releaseKey) {
	m.successes.DeleteLabelValues(release.split())
	m.failures.DeleteLabelValues(release.split())
	m.last.DeleteLabelValues(release.split())
}
