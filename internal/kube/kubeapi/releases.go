package kubeapi

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// The table of fields covers these minor releases of Kubernetes 1.
const (
	Oldest = 29
	Newest = 37
)

// Releases is a set of the table's releases.
type Releases uint32

// Always has every release.
const Always Releases = 1<<(Newest-Oldest+1) - 1

// Release returns the set that holds one minor release. A release outside the table is treated as the nearest release
// inside it.
func Release(minor int) Releases {
	return 1 << (min(max(minor, Oldest), Newest) - Oldest)
}

// Minor returns the minor version, such as 34 for v1.34.3. It returns [Newest] if the version cannot be parsed.
func Minor(kubeVersion string) int {
	parsed, err := version.ParseGeneric(kubeVersion)
	if err != nil {
		return Newest
	}
	return int(parsed.Minor())
}

// Has reports whether the set has a minor release.
func (r Releases) Has(minor int) bool { return r&Release(minor) != 0 }

// After returns the first release in the set that is later than minor, or 0.
func (r Releases) After(minor int) int {
	for later := max(minor, Oldest) + 1; later <= Newest; later++ {
		if r.Has(later) {
			return later
		}
	}
	return 0
}

// String writes runs of releases, as in "29-31,34-37", or "never".
func (r Releases) String() string {
	var runs []string
	for first := Oldest; first <= Newest; first++ {
		if !r.Has(first) {
			continue
		}
		last := first
		for last < Newest && r.Has(last+1) {
			last++
		}
		runs = append(runs, fmt.Sprintf("%d-%d", first, last))
		first = last
	}
	if runs == nil {
		return "never"
	}
	return strings.Join(runs, ",")
}

func parseReleases(text string) Releases {
	var set Releases
	for run := range strings.SplitSeq(text, ",") {
		from, to, isRun := strings.Cut(run, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for minor := first; isRun && minor <= last; minor++ {
			set |= Release(minor)
		}
	}
	return set
}
