package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Resource describes how an apiserver serves one version of one kind.
type Resource struct {
	schema.GroupVersionResource

	Kind       string
	Namespaced bool
}

// API is a snapshot of what an apiserver serves.
type API struct {
	// Version is the apiserver's own, such as "v1.34.3".
	Version string

	// resources lists each kind's versions, the preferred one first.
	resources   map[schema.GroupKind][]Resource
	versions    sets.Set[string]
	unavailable sets.Set[string]
}

// Resource finds the resource that serves a kind, in the preferred version if gvk has none. If several resources serve
// the kind in that version, it prefers one that can be read and patched.
func (a *API) Resource(gvk schema.GroupVersionKind) (Resource, bool) {
	served := a.resources[gvk.GroupKind()]
	i := slices.IndexFunc(served, func(r Resource) bool { return gvk.Version == "" || r.Version == gvk.Version })
	if i < 0 {
		return Resource{}, false
	}
	return served[i], true
}

// Resources lists every version in which a kind is served, the preferred one first.
func (a *API) Resources(kind schema.GroupKind) []Resource {
	return slices.CompactFunc(slices.Clone(a.resources[kind]), func(a, b Resource) bool { return a.Version == b.Version })
}

// Versions returns a sorted list of every group/version and group/version/Kind, as templates see them in
// .Capabilities.APIVersions. An unavailable API is listed without its kinds.
func (a *API) Versions() []string {
	return sets.List(a.versions)
}

// VersionsSince is like [API.Versions], but for a group that is unavailable it also keeps the entries of an earlier
// list. That way a chart renders the same while an aggregated apiserver is down.
func (a *API) VersionsSince(earlier []string) []string {
	versions := a.versions.Clone()
	for _, version := range earlier {
		if group, _, _ := strings.Cut(version, "/"); a.Unavailable(group) {
			versions.Insert(version)
		}
	}
	return sets.List(versions)
}

// Unavailable reports whether the group is registered but not answering, as when an aggregated apiserver is down. Its
// kinds are then unknown, and must not be treated as absent.
func (a *API) Unavailable(group string) bool {
	return a.unavailable.Has(group)
}
