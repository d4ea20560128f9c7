package topology

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Facts describe one cluster. Templates of values read them as .Topology, by their JSON names.
//
// Nearly every key is always present, so that a template that works on one cluster works on all. The exceptions are
// [Pool.Elastic], [Supports.Fields], and a TLS profile that is not known.
type Facts struct {
	Source       Source `json:"source"`
	KubeVersion  string `json:"kubeVersion"`
	ControlPlane Pool   `json:"controlPlane"`
	Workers      Pool   `json:"workers"`
	// TrafficDistribution is the best value for a Service's spec.trafficDistribution. It is empty if the cluster has
	// only one zone, or does not support the field.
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

// Supports says which fields and values the apiserver stores, among those that depend on its version and feature gates.
type Supports struct {
	TrafficDistribution        []string `json:"trafficDistribution"`
	UnhealthyPodEvictionPolicy bool     `json:"unhealthyPodEvictionPolicy"`
	// Fields has the results of [ProbeFields]. For any other field, the default of the Kubernetes version applies.
	Fields map[string]bool `json:"fields,omitempty"`
}

// OpenShift holds that platform's cluster-wide settings. It is empty elsewhere.
type OpenShift struct {
	FeatureSet   string       `json:"featureSet"`
	FeatureGates FeatureGates `json:"featureGates"`
	Proxy        Proxy        `json:"proxy"`
	// TLSProfile is empty on other platforms, and nil if it could not be read.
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

// Need says how many of the facts a release reads, and so which requests and permissions detection takes.
type Need int

const (
	// NeedNothing covers only the version and the APIs, which are known from discovery.
	NeedNothing Need = iota
	// NeedShape covers everything except Supports and TrafficDistribution. Detecting it takes only reads.
	NeedShape
	// NeedSupport covers everything. Detecting it also takes dry runs.
	NeedSupport
)

// WithSupports returns a copy of f with supports in place of its own, and with what follows from that.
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

// withoutCredentials cuts at the last @. It does not parse the URL, because passwords are often not properly escaped.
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

// fillDerived sets the traffic distribution and fills in empty lists. It changes f, and returns it.
func (f *Facts) fillDerived() *Facts {
	f.TrafficDistribution = f.bestTrafficDistribution()
	return f.fillEmptyLists()
}

// fillEmptyLists replaces nil lists with empty ones, so that templates see [] and not null. It changes f, and returns
// it.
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
