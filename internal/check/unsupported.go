package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/internal/kubeapi"
	"github.com/topoform/topoform/manifest"
)

func unsupported(s *subject) []Finding {
	release, err := version.ParseGeneric(s.facts.KubeVersion)
	if err != nil {
		return nil // topology has checked it
	}
	discovered := kubeapi.AreDiscovered(s.facts.APIVersions)
	defined := definedKinds(s.objects)
	var findings []Finding
	for _, o := range s.objects {
		var message, fix string
		switch gvk := o.GroupVersionKind(); {
		case defined[gvk.GroupKind()], slices.Contains(s.facts.APIVersions, o.GetAPIVersion()+"/"+gvk.Kind):
		case discovered:
			message = fmt.Sprintf("the cluster does not serve %s in %s", gvk.Kind, o.GetAPIVersion())
			fix = "install its CustomResourceDefinition first, or use a version that the cluster serves"
		default:
			message, fix = notServed(gvk, int(release.Minor()))
		}
		if value := o.Text("spec", "trafficDistribution"); o.ID().GroupKind().String() == "Service" &&
			value != "" && !slices.Contains(s.facts.Supports.TrafficDistribution, value) {
			message = fmt.Sprintf("Kubernetes %d.%d does not keep trafficDistribution: %s", release.Major(), release.Minor(), value)
			fix = "take the value from .Topology.trafficDistribution, or use --fit trafficDistribution=" + o.ID().String()
		}
		if message != "" {
			findings = append(findings, Finding{Object: o.ID(), Message: message, Fix: fix})
		}
	}
	return findings
}

func definedKinds(objects []*manifest.Object) map[schema.GroupKind]bool {
	defined := map[schema.GroupKind]bool{}
	for _, o := range objects {
		if o.ID().GroupKind() == kinds.CRD {
			defined[kinds.DefinedBy(o)] = true
		}
	}
	return defined
}

// notServed judges Kubernetes' own APIs by the release numbers in their types. Of others it can't tell.
func notServed(gvk schema.GroupVersionKind, minor int) (message, fix string) {
	api := fmt.Sprintf("%s in %s", gvk.Kind, gvk.GroupVersion())
	life, known := kubeapi.LifecycleOf(gvk)
	switch {
	case !known && scheme.Scheme.IsGroupRegistered(gvk.Group) && !strings.Contains(gvk.Version, "alpha"):
		return "Kubernetes has no " + api, "correct its apiVersion or kind"
	case minor < life.Introduced:
		return fmt.Sprintf("%s is served only from Kubernetes 1.%d", api, life.Introduced), "render it only where .Capabilities.APIVersions has it"
	case life.Removed > 0 && minor >= life.Removed && life.Replacement != "":
		return fmt.Sprintf("%s was removed in Kubernetes 1.%d", api, life.Removed), "use " + life.Replacement
	case life.Removed > 0 && minor >= life.Removed:
		return fmt.Sprintf("%s was removed in Kubernetes 1.%d", api, life.Removed), "use a newer version of it, or leave it out"
	}
	return "", ""
}
