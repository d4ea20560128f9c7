// Package topology tells what shape a cluster has and what its apiserver supports, and derives from
// that how many replicas a workload should run, whether it gets a budget, and how its traffic is routed.
//
// [Detect] reads these facts from a cluster. [Load] takes them from a profile or a saved file.
package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Facts describe one cluster. Templates of values read them as .Topology, by their JSON names.
// Only [Pool.Elastic], [Supports.Fields] and a TLS profile that is not known are ever left out, so that a template which works on one
// cluster works on all.
type Facts struct {
	Source       Source `json:"source"`
	KubeVersion  string `json:"kubeVersion"`
	ControlPlane Pool   `json:"controlPlane"`
	Workers      Pool   `json:"workers"`
	// TrafficDistribution is the best value for a Service's spec.trafficDistribution.
	// It is empty in one zone, or with no support.
	TrafficDistribution string    `json:"trafficDistribution"`
	Supports            Supports  `json:"supports"`
	OpenShift           OpenShift `json:"openshift"`
	// APIVersions lists each group/version and group/version/Kind that is served. A profile has none.
	APIVersions []string `json:"apiVersions"`
}

// Source says where the modes came from.
type Source string

// The sources of facts.
const (
	FromOpenShift Source = "openshift"
	FromNodes     Source = "nodes"
	FromProfile   Source = "profile"
)

// Supports lists what the apiserver keeps, of the fields that depend on its version and feature gates.
type Supports struct {
	TrafficDistribution        []string `json:"trafficDistribution"`
	UnhealthyPodEvictionPolicy bool     `json:"unhealthyPodEvictionPolicy"`
	// Fields has the answers of [ProbeFields]. Any other field is supported as its version has it by default.
	Fields map[string]bool `json:"fields,omitempty"`
}

// OpenShift holds that platform's cluster-wide settings. It is empty elsewhere.
type OpenShift struct {
	FeatureSet   string       `json:"featureSet"`
	FeatureGates FeatureGates `json:"featureGates"`
	Proxy        Proxy        `json:"proxy"`
	// TLSProfile is empty off OpenShift, and nil where it is not known.
	TLSProfile *TLSProfile `json:"tlsProfile,omitempty"`
}

// FeatureGates names the gates of one OpenShift release.
type FeatureGates struct {
	Enabled  []string `json:"enabled"`
	Disabled []string `json:"disabled"`
}

// Proxy is the cluster's egress proxy. Its URLs may hold credentials: see [Facts.Redacted].
type Proxy struct {
	HTTPProxy  string `json:"httpProxy"`
	HTTPSProxy string `json:"httpsProxy"`
	NoProxy    string `json:"noProxy"`
}

// Need says how many of the facts a release reads, and so which requests and rights detection takes.
type Need int

const (
	// NeedNothing is only the version and the APIs, which discovery has already told.
	NeedNothing Need = iota
	// NeedShape is everything but Supports and TrafficDistribution. It takes reads alone.
	NeedShape
	// NeedSupport is everything. It takes dry runs too.
	NeedSupport
)

// WithSupports returns a copy of f for an apiserver with other support.
func (f *Facts) WithSupports(supports Supports) *Facts {
	changed := *f
	changed.Supports = supports
	return changed.fillDerived()
}

// Redacted returns a copy of f that is safe to print: its proxy URLs have no credentials.
func (f *Facts) Redacted() *Facts {
	redacted := *f
	proxy := &redacted.OpenShift.Proxy
	proxy.HTTPProxy, proxy.HTTPSProxy = withoutCredentials(proxy.HTTPProxy), withoutCredentials(proxy.HTTPSProxy)
	return &redacted
}

// withoutCredentials cuts at the last @, since passwords are often not escaped as a URL parser demands.
func withoutCredentials(address string) string {
	at := strings.LastIndex(address, "@")
	if at < 0 {
		return address
	}
	if scheme, _, found := strings.Cut(address[:at], "://"); found {
		return scheme + "://" + address[at+1:]
	}
	return address[at+1:]
}

// fillDerived derives the traffic distribution, and gives templates empty lists in place of nil.
func (f *Facts) fillDerived() *Facts {
	f.TrafficDistribution = f.bestTrafficDistribution()
	return f.fillEmptyLists()
}

func (f *Facts) fillEmptyLists() *Facts {
	gates := &f.OpenShift.FeatureGates
	for _, list := range []*[]string{
		&f.ControlPlane.Zones, &f.Workers.Zones, &f.Supports.TrafficDistribution,
		&gates.Enabled, &gates.Disabled, &f.APIVersions,
	} {
		if *list == nil {
			*list = []string{}
		}
	}
	return f
}

func (f *Facts) bestTrafficDistribution() string {
	if zones := slices.Concat(f.ControlPlane.Zones, f.Workers.Zones); len(slices.Compact(zones)) < 2 {
		return ""
	}
	for _, value := range []string{corev1.ServiceTrafficDistributionPreferSameZone, preferClose} {
		if slices.Contains(f.Supports.TrafficDistribution, value) {
			return value
		}
	}
	return ""
}

// preferClose is the older name of PreferSameZone, and the only value before Kubernetes 1.34.
const preferClose = "PreferClose"

func trafficDistributions() []string {
	return []string{preferClose, corev1.ServiceTrafficDistributionPreferSameZone, corev1.ServiceTrafficDistributionPreferSameNode}
}
