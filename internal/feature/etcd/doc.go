// Package etcd resizes, repairs, maintains, backs up and restores an etcd cluster that runs as a StatefulSet,
// without losing quorum or data. Its entry points are [Resizer], [BackUp] and [Restore].
//
// # The membership loop
//
// [Resizer.Resize] repeats three phases until there is nothing left to do. It stores no progress, so the process
// can be killed at any point and the next run continues.
//
//  1. Observe (observe*.go): read the StatefulSet, pods and claims, and query each member. The result is a
//     clusterState (state.go), which has one instance for each ordinal of the StatefulSet.
//  2. Decide (rules*.go): nextStep is a pure function from a clusterState to one step (step.go), such as adding a
//     learner, transferring leadership or defragmenting a member.
//  3. Execute (execute.go): carry out that step, with preconditions that fail if the observation is out of date.
//
// Start with resizer.go, state.go and rules.go. For `topoform diff`, forecast.go runs the same rules on a simulated
// state, and validate.go refuses unsafe changes before anything is written. describe.go and health.go serve
// `topoform status`.
//
// # The member record
//
// The ConfigMap NAME-members (member_record.go) lists the members, and the pods read it as their environment. It
// keeps a member that has lost its volume from rejoining under its old ID, or from bootstrapping a new, empty
// cluster. bootstrap.go keeps a new cluster read-only until the record has been written.
//
// # Backup and restore
//
// backup*.go picks the most up-to-date member and streams its snapshot into a store of package snapshot.
//
// A restore has a loop of the same shape: restore_observe.go, restore_rules.go and restore_execute.go. It begins
// with a plan that the user confirms (restore_plan.go), and keeps its phase in a journal on the member record
// (restore_journal.go).
//
// # Reaching the members
//
// A session (session.go) holds one etcd client for each pod. It connects directly from inside the Kubernetes
// cluster, and through port-forward from outside (dial.go).
package etcd
