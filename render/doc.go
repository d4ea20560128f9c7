// Package render turns a Helm chart, its values and a cluster's facts into Kubernetes objects.
//
// [Load] reads a chart, and [ReadValues] reads a user's values. [LoadFS] and [ReadValuesFS] do the same for an
// [io/fs.FS]. After that, [Render] can be called any number of times, also concurrently. Its [Output] returns the
// objects, or prints them.
//
// Charts render as in Helm 3, or as in Helm 4 if [Environment.Helm] says so. With no computed values, the output is
// that of `helm template`. Two features go beyond Helm:
//
//   - Computed values. A values file named *.gotmpl is a template, which reads the cluster's facts as .Topology.
//   - Generated values. The results of functions such as randAlphaNum and genCA are returned as [Generated]. A later
//     render that is given them keeps each password and certificate in the same object and field, even if the chart
//     has changed.
//
// To read the code, start at [Render], and go on to renderer.go and pass.go. One pass goes through these packages
// under internal, in this order:
//
//	values     merges the user's values with the chart's, and decides which subcharts are enabled
//	engine     runs the templates, which gives text
//	documents  decodes the text to objects, and applies the post-renderer, patches and substitutions
//
// Package generated decides how many passes a render takes. Package load reads the chart's files beforehand.
package render
