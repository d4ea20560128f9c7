// Package operator keeps releases applied to a cluster. It is `topoform run`, and all that a cluster operator of your
// own needs: give [Run] a [Source], such as charts that are embedded in the program. A controller that only wants to
// know the cluster's shape calls [WatchTopology].
//
// Data flows one way, through mailboxes that hold the latest value:
//
//	Source ──inputs──▶          ──task──▶ worker, one for each release ──▶ release.Runner, release.Repairer
//	                    leader
//	facts ─observation─▶        ◀─report─
//
// The leader runs while this process holds the Lease. It applies the holds to the topology, gives the workers their
// tasks, and alone writes status: the state Secret, the ClusterOperator and the gauges.
//
// A worker decides what to do next with a pure function, in machine.go. New inputs and new facts go through the same
// pipeline as `topoform apply`. Drift does not: it is repaired from the stored revision, so a release stays repaired
// when its inputs cannot be loaded.
package operator
