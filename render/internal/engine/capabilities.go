package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/topoform/topoform/render/internal/helm"
)

// What Helm 4 says of itself. Its default Kubernetes version is that of its client library.
const (
	helm4Version     = "v4.3.2"
	helm4KubeVersion = "v1.37"
)

// Cluster is what .Capabilities tells of.
type Cluster struct {
	// KubeVersion is Helm's own default when empty.
	KubeVersion string
	APIVersions []string
	// Live says that a cluster has reported these. Its APIs then replace Helm's defaults.
	Live bool
}

// NewCapabilities returns .Capabilities, and the version against which a chart's kubeVersion is checked.
func NewCapabilities(cluster Cluster, rules helm.Version) (capabilities any, kubeVersion string, err error) {
	base := chartutil.DefaultCapabilities.Copy()
	if cluster.Live {
		// Sorted, so that the list does not change once the chart's CRDs are installed.
		base.APIVersions = slices.Compact(slices.Sorted(slices.Values(cluster.APIVersions)))
	} else {
		base.APIVersions = slices.Concat(base.APIVersions, cluster.APIVersions)
	}

	given := cluster.KubeVersion
	if given == "" && rules == helm.V4 {
		given = helm4KubeVersion + ".0"
	}
	if given != "" {
		parsed, err := version.ParseGeneric(given)
		if err != nil {
			return nil, "", fmt.Errorf("%q is not a Kubernetes version, such as 1.34", given)
		}
		base.KubeVersion = chartutil.KubeVersion{
			Version: "v" + parsed.String(),
			Major:   strconv.FormatUint(uint64(parsed.Major()), 10),
			Minor:   strconv.FormatUint(uint64(parsed.Minor()), 10),
		}
	}
	// Charts tell EKS and GKE by the suffix, which Helm 3 keeps only when a cluster reports it.
	if cluster.Live && strings.HasPrefix(given, "v") {
		base.KubeVersion.Version = given
	}
	if rules != helm.V4 {
		return base, base.KubeVersion.Version, nil
	}
	return &capabilities4{
		KubeVersion: kubeVersion4{
			Version: "v" + strings.TrimPrefix(given, "v"), constrained: base.KubeVersion.Version,
			Major: base.KubeVersion.Major, Minor: base.KubeVersion.Minor,
		},
		APIVersions: base.APIVersions,
		HelmVersion: helmVersion4{Version: helm4Version, GoVersion: base.HelmVersion.GoVersion, KubeClientVersion: helm4KubeVersion},
	}, base.KubeVersion.Version, nil
}

// capabilities4 is .Capabilities as Helm 4 shapes it.
type capabilities4 struct {
	KubeVersion kubeVersion4
	APIVersions chartutil.VersionSet
	HelmVersion helmVersion4
}

// Copy is there because templates can call it in Helm.
func (c *capabilities4) Copy() *capabilities4 { return new(*c) }

type kubeVersion4 struct {
	Version string
	// constrained is the version that constraints are checked against.
	constrained  string
	Major, Minor string
}

func (v *kubeVersion4) String() string     { return v.constrained }
func (v *kubeVersion4) GitVersion() string { return v.Version }

type helmVersion4 struct {
	Version           string `json:"version,omitempty"`
	GitCommit         string `json:"git_commit,omitempty"`
	GitTreeState      string `json:"git_tree_state,omitempty"`
	GoVersion         string `json:"go_version,omitempty"`
	KubeClientVersion string `json:"kube_client_version"`
}
