// Package render turns a Helm chart, its values and a cluster's facts into Kubernetes objects.
//
// [Load] reads a chart and [ReadValues] a user's values, each once; [LoadFS] and [ReadValuesFS] read them from
// an [io/fs.FS]. [Render] can then be called any number of times, and concurrently. Its [Output] gives the
// objects, or prints them.
//
// Charts render as in Helm 3 or, by [Environment.Helm], as in Helm 4. With no computed values the output is
// that of `helm template`. Two things go beyond Helm:
//
//   - A values file named *.gotmpl is a template, which reads the cluster's facts as .Topology.
//   - What templates draw at random is returned as [Generated]. Given that again, a later render keeps each
//     password and certificate in the object and field that held it, however the chart has changed.
//
// The work is done by the packages below internal, in this order:
//
//	load       a chart's files, from a folder, an archive or a server
//	values     the user's values over the chart's, and which subcharts are on
//	engine     templates to text
//	documents  text to objects, with the post-renderer, patches and substitutions
//	generated  runs the last three as often as it takes to keep each generated value in its place
package render
