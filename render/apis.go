package render

import (
	"maps"
	"slices"
	"sync"
)

// APIUsage is what a render has learned about the APIs that the cluster serves, through .Capabilities,
// .Topology.apiVersions or supportsField. It tells whether a change in those APIs, such as a new CRD, can change
// the output.
//
// It assumes that the APIs in [Environment.Facts], if there are any, change together with [Environment.APIVersions].
type APIUsage struct {
	// Answers says, for each API that was asked for, whether [Environment.APIVersions] lists it. It leaves out the
	// APIs that count as served in any case: those of the chart's crds/, or Helm's defaults.
	Answers map[string]bool `json:"answers,omitempty"`
	// WholeList is set if a template may have seen the list itself, for example by ranging over it or printing it.
	WholeList bool `json:"wholeList,omitempty"`
}

// Matches reports whether the render is certain to give the same output with apiVersions in place of its own list.
func (u APIUsage) Matches(apiVersions []string) bool {
	for api, served := range u.Answers {
		if slices.Contains(apiVersions, api) != served {
			return false
		}
	}
	return !u.WholeList
}

// Merge returns the combined usage of two renders that were given the same list.
func (u APIUsage) Merge(other APIUsage) APIUsage {
	merged := APIUsage{WholeList: u.WholeList || other.WholeList}
	if len(u.Answers)+len(other.Answers) > 0 {
		merged.Answers = map[string]bool{}
		maps.Copy(merged.Answers, u.Answers)
		maps.Copy(merged.Answers, other.Answers)
	}
	return merged
}

// apiRecorder collects the [APIUsage] of all passes of a render, which may run concurrently.
type apiRecorder struct {
	mutex sync.Mutex
	usage APIUsage
}

func (a *apiRecorder) add(usage APIUsage) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.usage = a.usage.Merge(usage)
}

// recordAPIs records the answers for the APIs that were asked for, except those that are always served.
func (r *renderer) recordAPIs(asked, alwaysServed []string, wholeList bool) {
	usage := APIUsage{Answers: map[string]bool{}, WholeList: wholeList}
	for _, api := range asked {
		if !slices.Contains(alwaysServed, api) {
			usage.Answers[api] = slices.Contains(r.APIVersions, api)
		}
	}
	r.apis.add(usage)
}

// apiUsage returns what the passes have recorded, and what templates may read through .Topology.apiVersions.
func (r *renderer) apiUsage() APIUsage {
	return r.apis.usage.Merge(APIUsage{WholeList: factUsage(r.Chart, r.Values).ReadsAPIList})
}
