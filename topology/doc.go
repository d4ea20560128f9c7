// Package topology finds out what shape a cluster has and what its apiserver supports. From that it derives how many
// replicas a workload should run, whether it should have a PodDisruptionBudget, and how its traffic should be routed.
//
// The result is a [Facts], which templates of values read as .Topology. It has a [Pool] for the control plane and one
// for the workers, each with a [Mode] that says how redundant it is. There are two ways to get facts:
//
//   - [Detect] reads them from a cluster. It counts nodes, reads OpenShift's configuration if there is any, and sends
//     dry runs to learn which fields the apiserver supports. See [Probe] and [ProbeFields].
//   - [Load] takes them from a profile, which is a built-in description of a typical cluster, or from a saved file.
//
// [Facts.Stabilize] keeps a release from changing shape just because a node is briefly missing.
package topology
