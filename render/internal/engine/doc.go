// Package engine runs a chart's templates as Helm 3 or Helm 4 does, on text/template and Sprig.
//
// A [Parser] parses each distinct file once, and its trees serve every run. One walk of each new tree adds
// what text/template has no hook for: the site of each call that includes or draws, a step on each turn of a
// range, and a check of each value that is kept or printed. No position moves, so errors name the user's own
// line and column.
//
// The engine draws nothing at random itself. Its caller brings those functions, and learns from the
// [CallStack] where each is called.
//
// Limits count the steps and bytes of one run, and never look at the process's heap.
package engine
