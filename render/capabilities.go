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
func (p *pass) capabilities(root *chart.Chart) (*chartutil.Capabilities, error) {
	capabilities := chartutil.DefaultCapabilities.Copy()
	if p.KubeVersion != "" {
		parsed, err := version.ParseGeneric(p.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("%q is not a Kubernetes version, such as 1.34", p.KubeVersion)
		}
		capabilities.KubeVersion = chartutil.KubeVersion{
			Version: "v" + parsed.String(),
			Major:   strconv.FormatUint(uint64(parsed.Major()), 10),
			Minor:   strconv.FormatUint(uint64(parsed.Minor()), 10),
		}
	}
	if p.Live {
		// Charts tell EKS and GKE by the suffix, which Helm keeps only when a cluster reports it.
		if p.KubeVersion != "" && p.KubeVersion[0] == 'v' {
			capabilities.KubeVersion.Version = p.KubeVersion
		}
		var err error
		if capabilities.APIVersions, err = collect(p.out.crdFiles, p.servedBy); err != nil {
			return nil, err
		}
	}
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, p.APIVersions)
	if p.Live {
		// The list must not change once the definitions are installed.
		slices.Sort(capabilities.APIVersions)
		capabilities.APIVersions = slices.Compact(capabilities.APIVersions)
	}

	wanted, actual := root.Metadata.KubeVersion, capabilities.KubeVersion.Version
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, actual) {
		return nil, fmt.Errorf("chart %s needs Kubernetes %s, not %s; to render for another version, give --kube-version", root.Name(), wanted, actual)
	}
	return capabilities, nil
}

// servedBy lists the APIs that a file of crds/ defines. The chart remembers them, as such files run to megabytes.
func (p *pass) servedBy(file chart.CRD) ([]string, error) {
	return p.Chart.served.Do(file, func() ([]string, error) {
		definitions, err := p.decoder.definitionsIn(file)
		return manifest.ServedAPIs(definitions), err
	})
}
