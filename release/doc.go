// Package release is the one pipeline from a chart to a cluster, which the command line and the operator
// both call.
//
// A [Spec] comes from a [File] or from flags. [Prepare] reads its chart and values. A [Runner] has a method for each
// verb, in a file of that name. [Runner.Apply] takes these steps, each a function of the one before:
//
//	record, facts ─▶ environment ─▶ rendering ─▶ proposal ─▶ outcome ─▶ record
//
// A proposal is an [apply.Plan] with the record that is stored ahead of it, and [Runner.Diff] prints the same. The
// record is kept in a Secret, which is also the release's lock.
package release
