// Bench times topoform beside Helm 3, Helm 4 and helmfile, as whole processes on one machine. Run it with
// `make bench`. docs/performance.md describes the method, and a complete run rewrites the figures on that page.
//
// A run consists of rows, which main.go lists and the -rows flag picks. Each row prepares its inputs, times each
// [tool] on them, and adds its tables and targets to the [report]. The rows that need a cluster share one local
// control plane.
//
// corpus.go has the rules that choose the charts, and measure.go starts and times the processes.
package main
