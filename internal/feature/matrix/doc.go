// Package matrix renders releases for many clusters at once, offline and with the same result on every run. The
// commands golden, check and adapt are built on it.
//
// A [Case] is one cluster to render for, and [Render] renders one release for one case. A [Matrix] renders the releases
// of many environments, each for a list of cases, and passes the results to a [Visitor].
//
// A Matrix takes one release through all environments before it starts the next, because the renders of one release
// have much in common. Most cases give the chart the same inputs as an earlier case, and then share its render
// (reuse.go). The remaining renders differ in a few documents, and share the others. A render is freed soon after the last
// environment that has it, and a document when it has not been used lately, so neither piles up as environments are
// added.
//
// A release is rendered after its dependencies, and sees the CRDs that they install ([InstalledCRDs]).
package matrix
