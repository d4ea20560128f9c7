// Package apply puts objects on a cluster with server-side apply, and prunes the objects that have left a release.
//
// [Applier.Apply] does everything in one call. It consists of four steps, each of which takes the result of the previous:
//
//   - [Applier.Desire] normalizes and encodes the rendered objects. It sends no request.
//   - [Applier.Survey] reads the metadata of the objects in the last apply's [Inventory].
//   - [Applier.Plan] compares the two, and sends a dry run for each object that may differ. It writes nothing. A [Plan]
//     is immutable, so a diff prints the operations that will be executed.
//   - [Applier.Execute] runs the plan's steps in order, and returns an [Outcome] that says what was really done.
//
// The package stores nothing. The caller keeps the outcome's inventory and passes it to the next apply.
//
// A failure that concerns one object is an [ObjectError]. [Retryable] reports whether trying again can help, and a
// [ConsentError] names the option that would allow a refused change.
//
// # Terms
//
//   - The apiserver or a webhook rejects a request. This package refuses a change.
//   - An object is obsolete when it is in the inventory and no longer in the chart.
//   - Prerequisites are Namespaces and CRDs, which must exist before the objects that use them.
//   - A dry run is deferred when its result may depend on an earlier change of the same plan. It is repeated once that
//     change is made. See plan_deferral.go.
//
// # Reading the code
//
// Start with planner.go, which builds one operation for each object, plan_stage.go, which orders the operations into
// steps, and execute.go, which runs the steps. Special cases live in four lists of small functions:
//
//   - normalizers (normalize*.go) clean up a rendered object.
//   - rules (rule*.go) adjust the request for an object that already exists.
//   - remedies (remedy*.go) change a request that the apiserver has rejected, so that it can be sent again.
//   - guards (guard*.go) stop an obsolete object from being pruned.
package apply
