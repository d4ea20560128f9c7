package render

import (
	"fmt"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/topoform/topoform/manifest"
)

// capabilities returns .Capabilities, and refuses a Kubernetes version that the chart rules out.
func (in Input) capabilities(root *chart.Chart) (*chartutil.Capabilities, error) {
	capabilities := chartutil.DefaultCapabilities.Copy()
	if in.KubeVersion != "" {
		parsed, err := version.ParseGeneric(in.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("%q is not a Kubernetes version, such as 1.34", in.KubeVersion)
		}
		capabilities.KubeVersion = chartutil.KubeVersion{
			Version: "v" + parsed.String(),
			Major:   strconv.FormatUint(uint64(parsed.Major()), 10),
			Minor:   strconv.FormatUint(uint64(parsed.Minor()), 10),
		}
	}
	if in.Live {
		// Charts tell EKS and GKE by the suffix, which Helm keeps only when a cluster reports it.
		if in.KubeVersion != "" && in.KubeVersion[0] == 'v' {
			capabilities.KubeVersion.Version = in.KubeVersion
		}
		capabilities.APIVersions = nil
	}
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, in.APIVersions)

	wanted, actual := root.Metadata.KubeVersion, capabilities.KubeVersion.Version
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
		return nil, fmt.Errorf("chart %s needs Kubernetes %s, not %s; to render for another version, give --kube-version", root.Name(), wanted, actual)
	}
	return capabilities, nil
}

// servedBy lists the APIs that definitions add, as discovery would.
func servedBy(definitions []*manifest.Object) []string {
	var served []string
	for _, definition := range definitions {
		versions, _ := definition.Field("spec", "versions").([]any)
		for _, entry := range versions {
			if entry, _ := entry.(map[string]any); entry["served"] == true {
				groupVersion := fmt.Sprint(definition.Text("spec", "group"), "/", entry["name"])
				served = append(served, groupVersion, groupVersion+"/"+definition.Text("spec", "names", "kind"))
			}
		}
	}
	return served
}
