// Topoform renders Helm charts for the cluster that they will run on, applies them with server-side apply, and keeps
// them applied.
//
// This package holds only the CLI: flags, printing and exit codes. The work is done by the package release and those
// below it. Start with root.go, which lists the commands. Each command has a file of its name, and most of them take
// the same three steps:
//
//  1. Turn the arguments and flags into release.Specs, with [releaseFlags] or [fileFlags].
//  2. Connect to the cluster with [newRunner]. This comes second, since a release file may choose the kubeconfig context.
//  3. Call the runner, and print the result to standard output. [progress] prints events to standard error meanwhile.
//
// A command returns its error, and [explain] adds what the user can do about it.
package main
