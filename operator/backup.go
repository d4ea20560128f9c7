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

// A backup that fails is tried again after this long at first, and then ever later, but no later than the next is due.
const firstBackupRetry = 10 * time.Second

// backupJob backs up one release on its schedule. It has its own goroutine, since a release that is suspended, or
// cannot be applied, needs its backups most.
type backupJob struct {
	*shared

	key     key
	spec    release.Backup
	started time.Time
	dismiss context.CancelFunc
}

// scheduleBackups gives each release that asks for backups a job, and dismisses the others.
func (l *leader) scheduleBackups(stop context.Context) {
	wanted := l.state.Backups
	for key, job := range l.backupJobs {
		if spec, found := wanted[key]; !found || spec != job.spec {
			job.dismiss()
			delete(l.backupJobs, key)
			l.monitor.backups.forget(key)
		}
	}
	for key, spec := range wanted {
		if l.backupJobs[key] == nil {
			ctx, dismiss := context.WithCancel(stop)
			job := &backupJob{shared: l.shared, key: key, spec: spec, started: time.Now(), dismiss: dismiss}
			l.backupJobs[key] = job
			l.running.Go(func() { job.run(ctx) })
		}
	}
}

func (j *backupJob) run(ctx context.Context) {
	namespace, name := j.key.split()
	failures := j.monitor.backups.failures.WithLabelValues(namespace, name)
	j.monitor.backups.successes.WithLabelValues(namespace, name) // A counter that starts at 1 shows no increase.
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
			j.announce.warning(ctx, "BackupFailed", fmt.Sprintf("release %s: %v", j.key, err))
			next, _ := j.spec.Next(time.Now())
			due, retry = earliest(next, time.Now().Add(retry)), min(2*retry, time.Hour)
		}
		parallel.Sleep(ctx, time.Until(due))
	}
}

// backUpIfDue asks the store when the last backup was. So a new leader neither repeats one nor misses one, and bad
// credentials show at once.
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
	// One from a clock that was ahead must not put off the others.
	if backups = slices.DeleteFunc(backups, func(b snapshot.Name) bool { return b.Time.After(now) }); len(backups) > 0 {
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

// backUp deletes old backups only once it has a new one.
func (j *backupJob) backUp(ctx context.Context, store snapshot.Store) error {
	namespace, name := j.key.split()
	backup, err := etcd.BackUp(ctx, j.client, namespace, name, store)
	if err != nil {
		return err
	}
	defer j.afterApply.notify()
	j.monitor.backups.successes.WithLabelValues(namespace, name).Inc()
	j.monitor.backups.last.WithLabelValues(namespace, name).Set(float64(backup.Time.Unix()))
	j.announce.normal(ctx, "BackedUp", fmt.Sprintf("release %s: %s", j.key, backup))
	if err := snapshot.Prune(ctx, store, namespace, name, j.spec.Keep); err != nil {
		backup.Warnings = append(backup.Warnings, err.Error())
	}
	for _, warning := range backup.Warnings {
		j.announce.warning(ctx, "BackupWarning", fmt.Sprintf("release %s: %s", j.key, warning))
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

func (m backupMetrics) forget(release key) {
	m.successes.DeleteLabelValues(release.split())
	m.failures.DeleteLabelValues(release.split())
	m.last.DeleteLabelValues(release.split())
}
