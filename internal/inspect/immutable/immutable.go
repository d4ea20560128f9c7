// Package immutable knows which fields of built-in kinds cannot be changed after an object is created. It is used when
// there is no apiserver to ask, or when the apiserver's answer does not name the field. Start at [Changed].
package immutable

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/manifest"
)

// Changed returns the immutable fields that differ, so that the object would have to be deleted and created again. It
// leaves out the changes that an apply handles by itself, by replacing Jobs and bindings and by migrating StatefulSets.
func Changed(before, after *manifest.Object) []string {
	c := comparison{before, after}
	switch after.ID().GroupKind().String() {
	case "Deployment.apps", "DaemonSet.apps", "ReplicaSet.apps":
		return c.changed("spec.selector.matchLabels", "spec.selector.matchExpressions")
	case "StatefulSet.apps":
		return c.statefulSet()
	case "Service":
		return c.service()
	case "PersistentVolumeClaim":
		// The cluster fills in a class and a volume, so setting them later may not be a change.
		return slices.Concat(c.changed("spec.accessModes", "spec.volumeMode=Filesystem", "spec.selector"),
			c.changedOnceSet("spec.storageClassName", "spec.volumeName", "spec.dataSource"))
	case "Secret":
		return append(c.changed("type=Opaque"), c.immutableData()...)
	case "ConfigMap":
		return c.immutableData()
	case "ResourceQuota":
		return c.changed("spec.scopes")
	case "StorageClass.storage.k8s.io":
		return c.changed("provisioner", "parameters", "reclaimPolicy=Delete", "volumeBindingMode=Immediate")
	case "PriorityClass.scheduling.k8s.io":
		return c.changed("value", "preemptionPolicy=PreemptLowerPriority")
	case "IngressClass.networking.k8s.io":
		return c.changed("spec.controller")
	case "RuntimeClass.node.k8s.io":
		return c.changed("handler")
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return c.changed("spec.scope", "spec.names.kind")
	}
	return nil
}

type comparison struct{ before, after *manifest.Object }

// changed returns the paths whose values differ. A path may be followed by an equals sign and the field's default.
func (c comparison) changed(fields ...string) []string {
	var changed []string
	for _, field := range fields {
		path, fallback, _ := strings.Cut(field, "=")
		if !equality.Semantic.DeepEqual(valueAt(c.before, path, fallback), valueAt(c.after, path, fallback)) {
			changed = append(changed, path)
		}
	}
	return changed
}

func (c comparison) changedOnceSet(paths ...string) []string {
	return slices.DeleteFunc(c.changed(paths...), func(path string) bool { return valueAt(c.before, path, "") == "" })
}

func valueAt(o *manifest.Object, path, fallback string) any {
	switch value := o.Field(strings.Split(path, ".")...); value.(type) {
	case map[string]any, []any:
		if len(untyped.Map(value))+len(untyped.List(value)) > 0 {
			return value
		}
	default:
		if value != nil && value != "" {
			return value
		}
	}
	return fallback
}

func (c comparison) statefulSet() []string {
	before, errBefore := manifest.As[appsv1.StatefulSet](c.before)
	after, errAfter := manifest.As[appsv1.StatefulSet](c.after)
	if errBefore != nil || errAfter != nil {
		return c.changed("spec.serviceName", "spec.podManagementPolicy=OrderedReady")
	}
	_, other := StatefulSet(before.Spec, after.Spec)
	return other
}

func (c comparison) service() []string {
	types := []string{c.before.Text("spec", "type"), c.after.Text("spec", "type")}
	if slices.Contains(types, string(corev1.ServiceTypeExternalName)) {
		return nil
	}
	var changed []string
	// If the chart leaves the address out, the cluster chooses one, which may be the one that the chart sets later.
	was, is := c.before.Text("spec", "clusterIP"), c.after.Text("spec", "clusterIP")
	if was != is && (was != "" && is != "" || was == corev1.ClusterIPNone || is == corev1.ClusterIPNone) {
		changed = append(changed, "spec.clusterIP")
	}
	if types[0] == string(corev1.ServiceTypeLoadBalancer) && types[1] == types[0] {
		changed = append(changed, c.changedOnceSet("spec.loadBalancerClass")...)
	}
	return changed
}

func (c comparison) immutableData() []string {
	if c.before.Field("immutable") != true {
		return nil
	}
	changed := c.changed("immutable")
	if len(podspec.DifferingKeys(podspec.Data(c.before), podspec.Data(c.after))) > 0 {
		changed = append(changed, "data")
	}
	return changed
}
