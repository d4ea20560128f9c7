package effect

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/manifest"
)

// Pods describes the pods that a change creates or removes for one workload.
type Pods struct {
	Object manifest.ID
	// Pod is a new pod, as its controller will create it. Old is a pod that runs now, or nil. A caller may replace both
	// with the result of a dry run, which includes what admission adds.
	Pod, Old *corev1.Pod
	// References are the objects that the pods and their claim templates refer to.
	References []podspec.Reference
	// NewTemplate is false if only the number of pods changes.
	NewTemplate bool

	workload workloadChange
}

// PodsOf lists the pods of each workload whose template or count changes, and those of the hooks that run.
func PodsOf(c Change, hooks []*manifest.Object) []Pods {
	all := c.pairs()
	changes := all.workloadChanges(objectPair.changed)
	for _, hook := range hooks {
		alone := objectPairs{map[manifest.ID]objectPair{}, all.namespace}
		p := alone.find(hook.ID())
		p.after = hook
		alone.byID[p.id] = p
		changes = append(changes, alone.workloadChanges(objectPair.changed)...)
	}
	var found []Pods
	for _, w := range changes {
		if w.Is("Pod") && w.before != nil {
			continue // A bare Pod is changed in place, or the plan has already tried its replacement.
		}
		pods := Pods{
			Object:      w.displayID(),
			Pod:         w.pod(w.template),
			References:  w.references(),
			NewTemplate: w.oldTemplate == nil || len(w.differences) > 0,
			workload:    w,
		}
		if w.wasRunning() {
			pods.Old = w.pod(w.oldTemplate)
		}
		for _, claim := range w.claimTemplates() {
			if class := claim.Text("spec", "storageClassName"); class != "" {
				pods.References = append(pods.References, podspec.StorageClass(class))
			}
		}
		if pods.NewTemplate || w.Replicated() && intField(w.before, 1, "spec", "replicas") != w.Replicas {
			found = append(found, pods)
		}
	}
	return found
}

// Starts reports whether any pod will be created, now or on a schedule.
func (p Pods) Starts() bool {
	w := p.workload
	return w.Replicas > 0 && w.Field("spec", "suspend") != true && (p.NewTemplate || w.Replicas > p.oldCount())
}

// Certain reports whether a controller will definitely create a pod from a new template. nodes may be empty if they are
// unknown.
func (p Pods) Certain(nodes []corev1.Node) bool {
	w := p.workload
	switch {
	case !p.NewTemplate, w.Field("spec", "paused") == true, p.Old != nil && w.rollout(1).replaced == 0:
		return false
	case w.Is("DaemonSet") && len(nodes) > 0:
		return len(p.filterNodes(nodes).tolerated) > 0
	}
	return p.Starts()
}

func (p Pods) oldCount() int {
	switch w := p.workload; {
	case p.Old == nil:
		return 0
	case w.Is("DaemonSet"):
		return intField(w.before, 0, "status", "currentNumberScheduled")
	default:
		return intField(w.before, 1, "spec", "replicas")
	}
}

// newCount is how many pods run at the same time after the change.
func (p Pods) newCount(nodes []corev1.Node) int {
	switch w := p.workload; {
	case w.Is("DaemonSet") && len(nodes) > 0:
		return len(p.filterNodes(nodes).tolerated)
	case w.Is("DaemonSet"):
		return max(p.oldCount(), 1)
	case w.Field("spec", "suspend") == true:
		return 0
	case w.Is("Job"):
		parallelism := intField(w.after, 1, "spec", "parallelism")
		return min(parallelism, intField(w.after, parallelism, "spec", "completions"))
	default:
		return w.Replicas
	}
}

func (w workloadChange) pod(template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: cmp.Or(w.GetName(), "hook") + "-",
			Namespace:    w.Namespace,
			Labels:       template.Labels,
			Annotations:  template.Annotations,
		},
		Spec: *template.Spec.DeepCopy(),
	}
	for _, claim := range w.claimTemplates() {
		name := claim.GetName()
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + w.GetName() + "-0"}}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	// The apiserver applies this default to a pod, but not to a template.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultRequestsToLimits(&containers[i].Resources)
		}
	}
	return pod
}

func defaultRequestsToLimits(resources *corev1.ResourceRequirements) {
	requests := resources.Limits.DeepCopy()
	if requests == nil {
		return
	}
	for name, amount := range resources.Requests {
		requests[name] = amount
	}
	resources.Requests = requests
}

func (w workloadChange) claimTemplates() []*manifest.Object {
	var claims []*manifest.Object
	for _, template := range untyped.List(w.Field("spec", "volumeClaimTemplates")) {
		claims = append(claims, manifest.New(untyped.Map(template)))
	}
	return claims
}
