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

// Pods are those that a change creates or removes for one workload.
type Pods struct {
	Object manifest.ID
	// Pod is one of the new pods, as its controller will send it. Old is one of those that run now, or nil.
	// A caller may put in their place what admission makes of them.
	Pod, Old *corev1.Pod
	// References are what the pods and their claims name.
	References []podspec.Reference
	// NewTemplate is false where only the number of pods changes.
	NewTemplate bool

	subject subject
}

// PodsOf lists the pods of each workload whose template or count changes, and those of the hooks that run.
func PodsOf(c Change, hooks []*manifest.Object) []Pods {
	all := c.pairs()
	subjects := all.subjects(pair.changed)
	for _, hook := range hooks {
		alone := pairs{map[manifest.ID]pair{}, all.namespace}
		p := alone.find(hook.ID())
		p.after = hook
		alone.byID[p.id] = p
		subjects = append(subjects, alone.subjects(pair.changed)...)
	}
	var found []Pods
	for _, s := range subjects {
		if s.Is("Pod") && s.before != nil {
			continue // It is changed in place, or the plan has tried its successor.
		}
		pods := Pods{Object: s.shown(), Pod: s.pod(s.template), References: s.references(), NewTemplate: s.old == nil || len(s.differences) > 0, subject: s}
		if s.wasRunning() {
			pods.Old = s.pod(s.old)
		}
		for _, claim := range s.claimTemplates() {
			if class := claim.Text("spec", "storageClassName"); class != "" {
				pods.References = append(pods.References, podspec.StorageClass(class))
			}
		}
		if pods.NewTemplate || s.Replicated() && number(s.before, 1, "spec", "replicas") != s.Replicas {
			found = append(found, pods)
		}
	}
	return found
}

// Starts reports whether any pod is to be created, now or when its time comes.
func (p Pods) Starts() bool {
	s := p.subject
	return s.Replicas > 0 && s.Field("spec", "suspend") != true && (p.NewTemplate || s.Replicas > p.oldCount())
}

// Certain reports whether a controller is bound to create a pod from a new template. nodes may be empty if unknown.
func (p Pods) Certain(nodes []corev1.Node) bool {
	s := p.subject
	switch {
	case !p.NewTemplate, s.Field("spec", "paused") == true, p.Old != nil && s.rollout(1).replaced == 0:
		return false
	case s.Is("DaemonSet") && len(nodes) > 0:
		return len(p.place(nodes).tolerated) > 0
	}
	return p.Starts()
}

func (p Pods) oldCount() int {
	switch s := p.subject; {
	case p.Old == nil:
		return 0
	case s.Is("DaemonSet"):
		return number(s.before, 0, "status", "currentNumberScheduled")
	default:
		return number(s.before, 1, "spec", "replicas")
	}
}

// newCount is how many pods run at a time once the change is made.
func (p Pods) newCount(nodes []corev1.Node) int {
	switch s := p.subject; {
	case s.Is("DaemonSet") && len(nodes) > 0:
		return len(p.place(nodes).tolerated)
	case s.Is("DaemonSet"):
		return max(p.oldCount(), 1)
	case s.Field("spec", "suspend") == true:
		return 0
	case s.Is("Job"):
		parallelism := number(s.after, 1, "spec", "parallelism")
		return min(parallelism, number(s.after, parallelism, "spec", "completions"))
	default:
		return s.Replicas
	}
}

func (s subject) pod(template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: cmp.Or(s.GetName(), "hook") + "-", Namespace: s.Namespace, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       *template.Spec.DeepCopy(),
	}
	for _, claim := range s.claimTemplates() {
		name := claim.GetName()
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + s.GetName() + "-0"}}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	// The apiserver does this to a pod, and not to a template.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			requestLimits(&containers[i].Resources)
		}
	}
	return pod
}

func requestLimits(resources *corev1.ResourceRequirements) {
	requests := resources.Limits.DeepCopy()
	if requests == nil {
		return
	}
	for name, amount := range resources.Requests {
		requests[name] = amount
	}
	resources.Requests = requests
}

func (s subject) claimTemplates() []*manifest.Object {
	var claims []*manifest.Object
	for _, template := range untyped.List(s.Field("spec", "volumeClaimTemplates")) {
		claims = append(claims, manifest.New(untyped.Map(template)))
	}
	return claims
}
