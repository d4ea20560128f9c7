// Package release is the one pipeline from a chart to a cluster, which the command line and the operator
// both call.
//
// A [Spec] comes from a [File] or from flags. [Prepare] reads its chart and values. A [Runner] then finds
// the cluster's facts, renders, plans and applies, and keeps the release's record in a Secret.
package release
