// Package operator keeps releases applied to a cluster and repairs their drift. It implements `topoform run`, and is
// all that a cluster operator of your own needs: call [Run] with a [Source], such as charts that are embedded in your
// program. A controller that only needs the cluster's topology calls [WatchTopology]. From another process,
// [ReadStatus] and [Reconcile] talk to a running operator.
//
// The rest of this overview is for readers of the code. Start at [Run], then read leader.go and worker.go.
//
// # Goroutines
//
// Every replica runs these, even as a standby:
//
//   - The facts watcher (facts_watcher.go) polls discovery and watches nodes. It owns the clusterView.
//   - The election (election.go) acquires and renews the Lease. It gives the leader a client that stops writing when
//     the last renewal is too old.
//   - The HTTP server (metrics.go) serves health checks and metrics.
//
// The replica that holds the Lease also runs these:
//
//   - The source (source*.go) polls the release file or the registry, and sends inputs to the leader. A release's
//     inputs are its spec, its chart and its values.
//   - The leader (leader*.go) decides which topology to render for, starts and stops workers, and gives each a task.
//     It alone writes the state Secret, the ClusterOperator and the gauges.
//   - A worker for each release (worker*.go) loads, applies and repairs the release, and reports to the leader. It
//     alone writes the release's objects and record, and it runs one apply or repair at a time.
//   - A backup job for each etcd release that has a schedule (backup.go).
//   - The watches (watch*.go), which pass changes of object metadata to the workers.
//
// They communicate through mailboxes, which keep only the latest value, so a sender never waits:
//
//	source ──────────inputs──▶          ──task───▶
//	                            leader               worker ──▶ release.Runner.Apply, release.Repairer.Repair
//	facts watcher ─clusterView─▶        ◀─report──
//
// # The states of a worker
//
// A worker's next action is a pure function of its state, in worker_state.go. Its newest inputs go through these
// phases:
//
//	noInputs ──▶ toLoad ──▶ loading ──▶ toApply ──▶ applied
//
// A change of the inputs leads back to toLoad from any phase. A failed load leads back to toLoad, and a failed apply to
// toApply, each with a back-off. Three flags are independent of the phase:
//
//   - stale means that another apply is due, because the cluster has changed or a timer has fired. If the newest
//     inputs cannot be applied, the worker applies the last good inputs instead.
//   - suspended means that a user has run `topoform suspend`. The worker writes nothing, but still reports health.
//   - rolledBack means that an atomic upgrade to the newest inputs failed. They are not retried.
//
// An apply uses the same pipeline as `topoform apply`. When no load or apply is due, the worker repairs drift. A repair
// takes the objects from the stored revision and renders nothing, so it works in every phase, even in noInputs.
//
// # Exits
//
// [Run] returns nil when its context ends, or when the mode of a node pool changes, so that a new process picks the
// Lease timings and renders the releases for the new topology. Shutdown uses two contexts, named stop and abort
// throughout. First stop ends, and workers start nothing new. Writes in flight get 20 seconds until abort ends. Then
// the Lease is released.
//
// Run returns an error when the Lease is lost, which ends both contexts at once. It also fails at the start if it can
// never work: the Lease or the state cannot be read, or a local release file does not load and nothing was run before.
package operator
