package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/manifest"
)

func findUnsupported(v *clusterView) []Finding {
	discovered := kubeapi.AreDiscovered(v.facts.APIVersions)
	var findings []Finding
	for i, o := range v.objects {
		var message, fix string
		gvk, api := o.GroupVersionKind(), o.GetAPIVersion()+"/"+o.GetKind()
		switch crd := v.validator.CRD(gvk.GroupKind()); {
		case crd != nil:
			if !slices.Contains(manifest.ServedAPIs([]*manifest.Object{crd}), api) {
				message, fix = fmt.Sprintf("%s does not serve %s", crd.ID(), o.GetAPIVersion()), "use a version that it serves"
			}
		case slices.Contains(v.facts.APIVersions, api): // The cluster serves it.
		case discovered:
			message = fmt.Sprintf("the cluster does not serve %s in %s", gvk.Kind, o.GetAPIVersion())
			fix = "install its CustomResourceDefinition first, or use a version that the cluster serves"
		default:
			message, fix = explainNotServed(gvk, v.minor)
		}
		if value := o.Text("spec", "trafficDistribution"); api == "v1/Service" &&
			value != "" && !slices.Contains(v.facts.Supports.TrafficDistribution, value) {
			message = fmt.Sprintf("Kubernetes 1.%d does not keep trafficDistribution: %s", v.minor, v.masker.Text(value))
			fix = "take the value from .Topology.trafficDistribution, or use --fit trafficDistribution=" + o.ID().String()
		}
		if message != "" {
			findings = append(findings, Finding{Object: o.ID(), Message: message, Fix: fix})
		}
		findings = append(findings, v.unsupportedFields(o, v.verdicts[i].Uses)...)
	}
	return findings
}

// unsupportedFields reports the fields that the cluster lacks or drops. It reports each field once, and no field inside
// one that is already reported.
func (v *clusterView) unsupportedFields(o *manifest.Object, uses []validate.Use) (findings []Finding) {
	var named []string
	for _, use := range uses {
		field, place := use.Field.Field(), use.Field.Within()
		declared := field.Declared.Has(v.minor)
		isHarmless := use.Field.IsKept(v.facts.Supports.Fields, v.minor) || declared && use.Empty
		// findUnsupported reports trafficDistribution by its value.
		isReported := place == "spec.trafficDistribution" || slices.ContainsFunc(named, func(outer string) bool { return kubeapi.Under(place, outer) })
		if isHarmless || isReported {
			continue
		}
		message := fmt.Sprintf("Kubernetes 1.%d has no field %s", v.minor, use.At)
		switch {
		case field.Kept.Has(v.minor):
			message = fmt.Sprintf("the cluster silently drops %s, since its feature gate is off", use.At)
		case declared:
			message = fmt.Sprintf("Kubernetes 1.%d silently drops %s unless a feature gate is on", v.minor, use.At)
		}
		if from := field.Kept.After(v.minor); from != 0 && !field.Kept.Has(v.minor) {
			message += fmt.Sprintf("; it is kept from 1.%d", from)
		}
		fix := fmt.Sprintf("leave it out, or set it in a template of values only if supportsField %q", use.Field.Canonical())
		named = append(named, place)
		findings = append(findings, Finding{Object: o.ID(), Message: message, Fix: fix})
	}
	return findings
}

// explainNotServed checks a built-in API against the versions in which client-go says that it was introduced and
// removed. It returns no message for other APIs.
func explainNotServed(gvk schema.GroupVersionKind, minor int) (message, fix string) {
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
