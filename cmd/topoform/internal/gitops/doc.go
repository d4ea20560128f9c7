// Package gitops turns releases into manifests that can be committed, for Argo CD or Flux to sync.
//
// Those tools apply files as they are, with no default namespace and no record of the release. So this package fills in
// what topoform would otherwise decide during an apply, such as namespaces and protection from pruning. It refuses a
// release that only works with a record, such as one with generated passwords.
//
// [Render] renders one release, [Files] turns the releases of an environment into files, and a [Directory] stores them.
package gitops
