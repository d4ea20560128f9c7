// Package values works out what a chart's templates see as .Values.
//
// [User] holds what the user gave, and [Defaults] what the chart and its subcharts ship. Either may include
// templates of values, which a [Compute] function runs. [Defaults.Coalesce] puts the two together by the rules
// of Helm 3 or Helm 4, and with that decides which subcharts are enabled. [Validate] checks the result
// against the charts' schemas, and [Usage] tells which of the user's values nothing has read.
//
// [Reader] decrypts the files that SOPS has encrypted.
//
// No error or warning of this package quotes a value.
package values
