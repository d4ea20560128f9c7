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

// These are the versions that Helm 4 reports. Its default Kubernetes version is that of its client library.
const (
	helm4Version     = "v4.3.2"
	helm4KubeVersion = "v1.37"
)

// Cluster is the input for .Capabilities.
type Cluster struct {
	// KubeVersion is Helm's own default when empty.
	KubeVersion string
	APIVersions []string
	// Live means that a real cluster reported these. APIVersions then replaces Helm's default list instead of extending
	// it.
	Live bool
}

// NewCapabilities returns .Capabilities, and the version against which a chart's kubeVersion is checked.
func NewCapabilities(cluster Cluster, rules helm.Version) (capabilities any, kubeVersion string, err error) {
	base := chartutil.DefaultCapabilities.Copy()
	if cluster.Live {
		// The list is sorted so that it does not change when the chart's own CRDs get installed.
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
	// Charts recognize EKS and GKE by the version's suffix. Helm 3 keeps the suffix only when a cluster reports it.
	if cluster.Live && strings.HasPrefix(given, "v") {
		base.KubeVersion.Version = given
	}
	if rules != helm.V4 {
		return base, base.KubeVersion.Version, nil
	}
	return &capabilities4{
		KubeVersion: kubeVersion4{
			Version: "v" + strings.TrimPrefix(given, "v"), forConstraints: base.KubeVersion.Version,
			Major: base.KubeVersion.Major, Minor: base.KubeVersion.Minor,
		},
		APIVersions: base.APIVersions,
		HelmVersion: helmVersion4{Version: helm4Version, GoVersion: base.HelmVersion.GoVersion, KubeClientVersion: helm4KubeVersion},
	}, base.KubeVersion.Version, nil
}

// capabilities4 is .Capabilities with the fields that it has in Helm 4.
type capabilities4 struct {
	KubeVersion kubeVersion4
	APIVersions chartutil.VersionSet
	HelmVersion helmVersion4
}

// Copy exists because templates can call it in Helm.
func (c *capabilities4) Copy() *capabilities4 { return new(*c) }

type kubeVersion4 struct {
	Version string
	// forConstraints is the version without its suffix, which semver constraints are checked against.
	forConstraints string
	Major, Minor   string
}

func (v *kubeVersion4) String() string     { return v.forConstraints }
func (v *kubeVersion4) GitVersion() string { return v.Version }

type helmVersion4 struct {
	Version           string `json:"version,omitempty"`
	GitCommit         string `json:"git_commit,omitempty"`
	GitTreeState      string `json:"git_tree_state,omitempty"`
	GoVersion         string `json:"go_version,omitempty"`
	KubeClientVersion string `json:"kube_client_version"`
}
