package fit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/topoform/topoform/manifest"
)

// setTrafficDistribution keeps the chart's own value if the cluster supports it.
func (f *fitter) setTrafficDistribution(_ Rule, service *manifest.Object) error {
	const field = "trafficDistribution"
	addresses, _ := service.Field("spec", "clusterIPs").([]any)
	switch {
	case service.Text("spec", "clusterIP") == corev1.ClusterIPNone, slices.Contains(addresses, any(corev1.ClusterIPNone)):
	case service.Text("spec", "type") == string(corev1.ServiceTypeExternalName):
	case slices.Contains(f.Facts.Supports.TrafficDistribution, service.Text("spec", field)):
	case f.Facts.TrafficDistribution == "":
		delete(ensureMap(service.Object, "spec"), field)
	default:
		ensureMap(service.Object, "spec")[field] = f.Facts.TrafficDistribution
	}
	return nil
}

func (f *fitter) setProxy(_ Rule, o *manifest.Object) error {
	proxy := f.Facts.OpenShift.Proxy
	pod := ensureMap(podTemplate(o), "spec")
	for _, list := range []string{"initContainers", "containers"} {
		containers, _ := pod[list].([]any)
		for _, item := range containers {
			if container, ok := item.(map[string]any); ok {
				defaultEnv(container, "HTTP_PROXY", proxy.HTTPProxy)
				defaultEnv(container, "HTTPS_PROXY", proxy.HTTPSProxy)
				defaultEnv(container, "NO_PROXY", proxy.NoProxy)
			}
		}
	}
	return nil
}

// defaultEnv sets a variable, unless the chart gives it a value of its own.
func defaultEnv(container map[string]any, name, value string) {
	if value == "" {
		return
	}
	value = strings.ReplaceAll(value, "$", "$$") // Otherwise the kubelet would expand $(NAME) in a password.
	variables, _ := container["env"].([]any)
	for _, item := range variables {
		if variable, _ := item.(map[string]any); variable["name"] == name {
			if variable["valueFrom"] == nil && (variable["value"] == nil || variable["value"] == "") {
				variable["value"] = value
			}
			return
		}
	}
	appendTo(container, "env", map[string]any{"name": name, "value": value})
}
