// Package apply puts objects on a cluster with server-side apply.
//
// [Applier.Apply] does it all in one call. It is these four steps, each a function of the one before:
//
//   - [Applier.Desire] turns rendered objects into what is to be sent. It sends nothing.
//   - [Applier.Survey] reads the metadata of the objects in the last apply's [Inventory].
//   - [Applier.Plan] compares the two, by dry run where they may differ. It writes nothing. A [Plan] never changes,
//     so what a diff prints is what is executed.
//   - [Applier.Execute] takes the plan's steps in order, and returns an [Outcome]: what was really done.
//
// The package stores nothing. Its caller keeps the outcome's inventory for the next apply.
//
// A failure about one object is an [ObjectError]. [Retryable] tells whether trying again can help, and a
// [ConsentError] names the option that would let a refused change go ahead.
//
// The files are named for the step that they serve. What can go wrong is spread over four lists of small functions:
// normalizers (normalize*.go) work on a rendered object, rules (rule_*.go) on one that exists, remedies (remedy*.go)
// on the apiserver's answer, and guards (guard*.go) on an object that has left the chart.
package apply
