// Package release takes a chart to a cluster, and remembers what it has done there. The CLI and the operator both use it.
//
// A [Spec] describes one release. It comes from flags, or from a release file that [LoadFile] has read. [Prepare] loads
// the spec's chart and values, and the resulting [Prepared] can be rendered with no cluster. A [Runner] has a method for
// each command that needs one, such as [Runner.Apply], [Runner.Diff] and [Runner.Rollback], in a file of that name.
//
// The state of a release is its record: a Secret that lists its objects, revisions and generated values, and that also
// serves as its lock. The objects of each revision are stored in further Secrets. See docs/record.md.
//
// To read the code, start with [Runner.Apply]. It takes these steps:
//
//  1. Read the record, and discover the cluster's APIs (runner.go).
//  2. Find the facts about the cluster that the chart reads (facts.go).
//  3. Stop if neither the inputs of the last render nor the live objects have changed (inputs.go).
//  4. Render the chart (rendering.go), and have package apply plan the changes (proposal.go).
//  5. Validate the objects, and try their pods against admission (checks.go). [Runner.Diff] ends here, and prints the plan.
//  6. Take the lock, execute the plan, and store the revision and the new record (rollout.go).
//
// A [Repairer] lets the operator undo drift in single objects without a render. The files named file_*.go read and merge
// release files, and [InOrder] runs their releases in the order of their dependencies.
package release
