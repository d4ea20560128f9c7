package operator

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// monitor holds the Prometheus metrics, and serves them and the health checks.
type monitor struct {
	// election is nil until the apiserver has answered. A standby has one too.
	election atomic.Pointer[election]

	reconciles, errors, repairs *prometheus.CounterVec
	durations                   *prometheus.HistogramVec
	backups                     backupMetrics
	// lastPoll is when a bundle's registry last answered, in Unix time.
	lastPoll atomic.Int64
	snapshot atomic.Pointer[statusSnapshot]
}

// statusSnapshot is the leader's status at one moment, and never changes. Gauges are built from it at each scrape,
// since the leader updates its status far more often than that.
type statusSnapshot struct {
	releases     []releaseStatus
	orphans      []releaseKey
	inputsLoaded bool
	bundle       string
	conditions   []metav1.Condition
	topology     heldTopology
}

func releaseLabels() []string { return []string{"namespace", "release"} }

func newMonitor() *monitor {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "topoform_" + name, Help: help}, releaseLabels())
	}
	return &monitor{
		reconciles: counter("reconciles_total", "Applies of a release, whether or not they changed anything."),
		errors:     counter("reconcile_errors_total", "Failures to read or to apply a release."),
		repairs:    counter("drift_repairs_total", "Objects that were put back after someone changed or deleted them."),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "topoform_reconcile_duration_seconds", Help: "How long applies take.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 8),
		}, releaseLabels()),
		backups: newBackupMetrics(),
	}
}

func (m *monitor) counters() []*prometheus.CounterVec {
	return []*prometheus.CounterVec{m.reconciles, m.errors, m.repairs}
}

// addRelease exports a release's counters as 0, or increase() would miss their first increment.
func (m *monitor) addRelease(release releaseKey) {
	for _, counter := range m.counters() {
		counter.WithLabelValues(release.split())
	}
}

// forget drops the counters of a release that has left the file.
func (m *monitor) forget(release releaseKey) {
	for _, counter := range m.counters() {
		counter.DeleteLabelValues(release.split())
	}
	m.durations.DeleteLabelValues(release.split())
}

func gauge[N int | int64](name, help string, value N, labels []string, values ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc("topoform_"+name, help, labels, nil), prometheus.GaugeValue, float64(value), values...)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s *statusSnapshot) gauges() []prometheus.Metric {
	var gauges []prometheus.Metric
	addReleaseGauge := func(release releaseKey, name, help string, value int) {
		namespace, releaseName := release.split()
		gauges = append(gauges, gauge("release_"+name, help, value, releaseLabels(), namespace, releaseName))
	}
	for _, r := range s.releases {
		addReleaseGauge(r.key, "healthy", "1 if the release is applied and all of its objects are healthy.",
			oneIf((r.applied || r.suspended || r.fromRecord) && r.err == nil && len(r.unhealthy) == 0))
		addReleaseGauge(r.key, "revision", "The revision that was last applied in full.", r.rollout.Revision)
		addReleaseGauge(r.key, "suspended", "1 if the release is suspended.", oneIf(r.suspended))
		addReleaseGauge(r.key, "contested_objects", "Objects that someone keeps changing back.", r.contested)
		addReleaseGauge(r.key, "inputs_loaded", "0 while the release's chart or values do not load.", oneIf(!r.unloadable && !r.fromRecord))
		if !r.lastSuccess.IsZero() {
			addReleaseGauge(r.key, "last_success_timestamp_seconds", "When the release's newest inputs were last applied, or found to need no change.", int(r.lastSuccess.Unix()))
		}
		for _, membership := range r.memberships {
			gauges = append(gauges, membershipGauges(r.key, membership)...)
		}
	}
	for _, orphan := range s.orphans {
		addReleaseGauge(orphan, "orphaned", "1 for a release that has left the release file and still exists.", 1)
	}
	gauges = append(gauges, gauge("inputs_loaded", "0 while the release file or the newest bundle does not load.", oneIf(s.inputsLoaded), nil))
	if s.bundle != "" {
		gauges = append(gauges, gauge("bundle_info", "1 for the last bundle that was applied in full.", 1, []string{"digest"}, s.bundle))
	}
	for _, c := range s.conditions {
		gauges = append(gauges, gauge("condition", "1 if the condition is True.", oneIf(c.Status == metav1.ConditionTrue), []string{"type"}, c.Type))
	}
	for pool, held := range map[string]heldPool{"controlPlane": s.topology.ControlPlane, "workers": s.topology.Workers} {
		if s.topology.isKnown() {
			gauges = append(gauges,
				gauge("topology", "1 for the mode that a pool is rendered for.", 1, []string{"pool", "mode"}, pool, string(held.Mode.Value)),
				gauge("topology_change_pending", "1 while a change of the pool's nodes is being held.",
					oneIf(held.Mode.Next != "" || held.Quorum.Next != 0), []string{"pool"}, pool))
		}
	}
	return gauges
}

// Describe sends nothing, which makes this an unchecked collector whose set of metrics may change.
func (m *monitor) Describe(chan<- *prometheus.Desc) {}

// Collect sends the gauges.
func (m *monitor) Collect(metrics chan<- prometheus.Metric) {
	election := m.election.Load()
	metrics <- gauge("leader", "1 if this process holds the Lease.", oneIf(election != nil && election.leading.Load()), nil)
	if polled := m.lastPoll.Load(); polled != 0 {
		metrics <- gauge("bundle_last_poll_timestamp_seconds", "When the bundle's registry last answered.", polled, nil)
	}
	if snapshot := m.snapshot.Load(); snapshot != nil {
		for _, gauge := range snapshot.gauges() {
			metrics <- gauge
		}
	}
}

func (m *monitor) serve(address string, log *slog.Logger) (stop func(), err error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.reconciles, m.errors, m.repairs, m.durations,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(m.backups.collectors()...)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	// A standby is ready too, or a rollout of the operator would never finish.
	routes.Handle("GET /readyz", healthHandler("the apiserver has not answered yet", func() bool { return m.election.Load() != nil }))
	routes.Handle("GET /healthz", healthHandler("the Lease has long expired, and the leader has not exited", func() bool {
		e := m.election.Load()
		return e == nil || !e.leading.Load() || e.renewedWithin(e.timing.lease+2*time.Minute)
	}))

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	log.Info("serving /healthz, /readyz and /metrics", "address", listener.Addr().String())
	server := &http.Server{Handler: routes, ReadHeaderTimeout: requestTimeout}
	go server.Serve(listener) //nolint:errcheck // It returns only when closed.
	return func() { server.Close() }, nil
}

func healthHandler(failure string, passes func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, failure, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
