package cluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Resource is how an apiserver serves one kind in one version.
type Resource struct {
	schema.GroupVersionResource

	Kind       string
	Namespaced bool
}

// API is what an apiserver served at one moment.
type API struct {
	// Version is the apiserver's own, such as "v1.34.3".
	Version string

	// resources lists each kind's versions, the preferred one first.
	resources   map[schema.GroupKind][]Resource
	versions    sets.Set[string]
	unavailable sets.Set[string]
}

// Resource finds a kind. With an empty version it gives the preferred one. Of several resources
// in one version it gives one that can be read and patched.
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

// Versions lists, in order, every group/version and group/version/Kind, as templates see them in
// .Capabilities.APIVersions. An unavailable API is listed without its kinds.
func (a *API) Versions() []string {
	return sets.List(a.versions)
}

// VersionsSince is [API.Versions] with what an earlier list had of the groups that are now unavailable, so that
// nothing changes shape over an outage.
func (a *API) VersionsSince(earlier []string) []string {
	versions := a.versions.Clone()
	for _, version := range earlier {
		if group, _, _ := strings.Cut(version, "/"); a.Unavailable(group) {
			versions.Insert(version)
		}
	}
	return sets.List(versions)
}

// Unavailable reports whether the group is registered but not answering, as when an aggregated
// apiserver is down. What it serves is then unknown, which is not the same as absent.
func (a *API) Unavailable(group string) bool {
	return a.unavailable.Has(group)
}
