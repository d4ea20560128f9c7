// Package values works out what a chart's templates see as .Values.
//
// A [Reader] reads the user's files and flags once, and decrypts them if necessary. The result is a [User].
// [ParseDefaults] reads the values.yaml of a chart and its subcharts. Both may include templates of computed values,
// which the caller runs through a [Compute] function.
//
// For each render, [User.MergeInto] merges the user's layers, and [Defaults.Coalesce] puts the result over the defaults
// by the rules of Helm 3 or Helm 4. That also decides which subcharts are enabled. [Validate] then checks the values
// against the charts' schemas, and [Usage] finds the user's values that no template has read.
//
// No error or warning of this package quotes a value, since any value may be a secret.
package values
