// Package golden keeps the manifests that each cluster would get from a release in files that can be reviewed and
// committed, and reports when a render no longer matches those files. It needs no cluster.
//
// Start with [Run], or with [Test] in a Go test. A run lists the cases of each release (cases.go), renders them, and
// hides secret values in the result (expected.go). It then compares each result with its golden file (compare.go) and
// returns a [Report], or with [Options.Update] rewrites the files (update.go).
package golden
