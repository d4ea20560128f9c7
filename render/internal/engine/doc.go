// Package engine runs a chart's templates as Helm 3 or Helm 4 does, using text/template and Sprig.
//
// Start at [Parser.RenderChart]. A [Parser] belongs to one chart, and parses each distinct file once. A run is one
// execution of the chart's templates. Runs share the parsed trees, and each has its own functions, call stack and
// count of what it has used of the limits.
//
// text/template offers no callbacks, so the engine edits each tree after parsing it (annotate.go), and inserts calls of
// hook functions (hooks.go). The hooks serve four purposes:
//
//   - They enforce the limits on loops, recursion and memory (limits.go). The limits count the steps and bytes of one
//     run, and never look at the process's heap.
//   - They maintain a [CallStack]. The caller supplies functions such as randAlphaNum, and uses the stack to recognize
//     the same call in a later render.
//   - They record which served APIs the templates ask for (apis.go).
//   - With a Tracker, they record which values the templates read (trace.go).
//
// Inserted nodes reuse the position of the user's action, so errors have the user's own line and column.
package engine
