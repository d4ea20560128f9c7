// Package check implements the rules of the check command. They find what an apiserver would reject or drop in a set
// of manifests, and what would block a drain, a rollout or a scale-down.
//
// [Read] validates the objects and reads their workloads once. [Manifests.Findings] then runs the rules for one
// cluster, and [Manifests.Gaps] lists what they could not check. The function rules in check.go lists all the rules.
// [OnChange] compares the renders for two topologies, to find what an upgrade between them would refuse. A [Report]
// gathers the findings of many releases and topologies, and [Print] writes them.
package check
