package workload

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/manifest"
)

const (
	shardLabel = "operator.prometheus.io/shard"
	// maxShards limits the work that one small object can cause.
	maxShards = 100
)

// prometheusKind describes a kind of the Prometheus Operator, which creates a StatefulSet for each shard. The CRDs do
// not describe the pods, so this follows the operator's source at version 0.93.
type prometheusKind struct {
	// app is the pods' app.kubernetes.io/name, and nameLabels are the other labels that hold the resource's name.
	app        string
	nameLabels []string
	// volume is the name of the data volume, with %s for the resource's name.
	volume string
	// listenLocal closes webPort, but not peerPort. A peerPort of zero means none.
	webPort, peerPort int32
	sharded           bool
}

func prometheusKindOf(kind schema.GroupKind) (prometheusKind, bool) {
	const name = "operator.prometheus.io/name"
	if kind.Group != "monitoring.coreos.com" {
		return prometheusKind{}, false
	}
	switch kind.Kind {
	case "Prometheus":
		return prometheusKind{app: "prometheus", nameLabels: []string{name, "prometheus"}, volume: "prometheus-%s-db", webPort: 9090, sharded: true}, true
	case "PrometheusAgent":
		return prometheusKind{app: "prometheus-agent", nameLabels: []string{name}, volume: "prom-agent-%s-db", webPort: 9090, sharded: true}, true
	case "Alertmanager":
		return prometheusKind{app: "alertmanager", nameLabels: []string{"alertmanager"}, volume: "alertmanager-%s-db", webPort: 9093, peerPort: 9094}, true
	case "ThanosRuler":
		return prometheusKind{app: "thanos-ruler", nameLabels: []string{"thanos-ruler"}, volume: "thanos-ruler-%s-data", webPort: 10902, peerPort: 10901}, true
	}
	return prometheusKind{}, false
}

// prometheusSpec holds the fields of the resource's spec that are not also fields of a pod spec.
type prometheusSpec struct {
	Replicas    *int   `json:"replicas"`
	Shards      int    `json:"shards"`
	Mode        string `json:"mode"`
	Version     string `json:"version"`
	ListenLocal bool   `json:"listenLocal"`
	Storage     *struct {
		EmptyDir  *corev1.EmptyDirVolumeSource `json:"emptyDir"`
		Ephemeral *struct{}                    `json:"ephemeral"`
	} `json:"storage"`
}

func (k prometheusKind) read(o *manifest.Object, namespace string) ([]*Workload, error) {
	var spec prometheusSpec
	if err := decodeKeys(o.Field("spec"), &spec, "replicas", "shards", "mode", "version", "listenLocal", "storage"); err != nil {
		return nil, err
	}
	w := &Workload{
		Object: o, Namespace: namespace, Replicas: 1, kind: o.GetKind(), Custom: true, runsAsStatefulSet: true,
		Paths: Paths{Count: []string{"spec", "replicas"}, Metadata: []string{"spec", "podMetadata"}, Spec: []string{"spec"}},
	}
	if spec.Replicas != nil {
		w.Replicas = max(*spec.Replicas, 0)
	}
	w.MaxReplicas = w.Replicas
	if err := w.readPod(); err != nil {
		return nil, err
	}
	k.addLabels(w, spec)
	k.addStorage(w, spec)
	k.addPorts(w, spec)

	switch {
	case spec.Mode == "DaemonSet":
		w.kind = "DaemonSet"
	case k.sharded && spec.Shards > maxShards:
		w.Unknown = fmt.Sprintf("it has more than %d shards", maxShards)
		w.Pod.Labels = nil
		w.Paths = Paths{Count: w.Paths.Count}
	case k.sharded:
		return shardsOf(w, max(spec.Shards, 1)), nil
	}
	return []*Workload{w}, nil
}

// addLabels adds the labels that the operator puts on the pods. podMetadata can override the version label, but not the
// labels that the operator selects by.
func (k prometheusKind) addLabels(w *Workload, spec prometheusSpec) {
	selected := labels.Set{
		"app.kubernetes.io/name": k.app, "app.kubernetes.io/instance": w.GetName(), "app.kubernetes.io/managed-by": "prometheus-operator",
	}
	for _, key := range k.nameLabels {
		selected[key] = w.GetName()
	}
	version := labels.Set{}
	if spec.Version != "" {
		version["app.kubernetes.io/version"] = strings.TrimPrefix(spec.Version, "v")
	}
	w.Pod.Labels = labels.Merge(labels.Merge(version, w.Pod.Labels), selected)
	w.Selector = &metav1.LabelSelector{MatchLabels: selected}

	for i, constraint := range untyped.List(w.Field("spec", "topologySpreadConstraints")) {
		if own := &w.Pod.Spec.TopologySpreadConstraints[i]; own.LabelSelector == nil && untyped.Map(constraint)["additionalLabelSelectors"] != nil {
			own.LabelSelector = w.Selector
		}
	}
}

func (k prometheusKind) addStorage(w *Workload, spec prometheusSpec) {
	data := corev1.Volume{Name: fmt.Sprintf(k.volume, w.GetName())}
	switch {
	case spec.Storage == nil:
		data.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case spec.Storage.EmptyDir != nil:
		data.EmptyDir = spec.Storage.EmptyDir
	case spec.Storage.Ephemeral != nil:
		data.Ephemeral = &corev1.EphemeralVolumeSource{}
	default:
		w.claimTemplates = []string{data.Name}
		return
	}
	w.Pod.Spec.Volumes = slices.Insert(w.Pod.Spec.Volumes, 0, data)
}

func (k prometheusKind) addPorts(w *Workload, spec prometheusSpec) {
	var main corev1.Container
	if !spec.ListenLocal {
		main.Ports = append(main.Ports, corev1.ContainerPort{ContainerPort: k.webPort})
	}
	if k.peerPort != 0 {
		main.Ports = append(main.Ports, corev1.ContainerPort{ContainerPort: k.peerPort})
	}
	w.Pod.Spec.Containers = slices.Insert(w.Pod.Spec.Containers, 0, main)
}

// shardsOf returns a workload for each shard. Shards are not interchangeable, and a selector may pick just one.
func shardsOf(w *Workload, count int) []*Workload {
	shards := make([]*Workload, count)
	for i := range shards {
		shard := *w
		shard.Pod.Labels = maps.Clone(w.Pod.Labels)
		shard.Pod.Labels[shardLabel] = strconv.Itoa(i)
		shards[i] = &shard
	}
	return shards
}
