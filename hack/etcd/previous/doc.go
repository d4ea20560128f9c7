// Package previous pins the minor version of etcd before that of the chart, for the tests of upgrades and downgrades.
package previous
