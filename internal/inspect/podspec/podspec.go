// Package podspec reads the whole pod template of a workload, where package workload reads only what affects
// scheduling. [Of] returns the template as the apiserver stores it, [References] lists the objects that it needs, and
// [Differences] compares two templates. It sends no request.
package podspec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// Of returns an object's pod template with the apiserver's defaults, so that writing out a default does not count as a
// change. It returns nil if the template is missing or malformed.
func Of(o *manifest.Object) *corev1.PodTemplateSpec {
	if o == nil {
		return nil
	}
	path, found := workload.TemplatePath(o)
	if !found {
		return nil
	}
	fields := untyped.Map(o.Field(path...))
	template, err := decode(fields)
	if err != nil { // A golden file may have a mask in place of a number or a struct.
		template, err = decode(untyped.Map(withoutMasks(runtime.DeepCopyJSON(fields))))
	}
	if err != nil {
		return nil
	}
	setDefaults(&template.Spec)
	return template
}

func decode(fields map[string]any) (*corev1.PodTemplateSpec, error) {
	var template corev1.PodTemplateSpec
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &template)
	return &template, err
}

func withoutMasks(value any) any {
	maps.DeleteFunc(untyped.Map(value), func(_ string, item any) bool { return withoutMasks(item) == mask.Hidden })
	for _, item := range untyped.List(value) {
		withoutMasks(item)
	}
	return value
}

func setDefaults(pod *corev1.PodSpec) {
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyAlways)
	pod.DNSPolicy = cmp.Or(pod.DNSPolicy, corev1.DNSClusterFirst)
	pod.SchedulerName = cmp.Or(pod.SchedulerName, corev1.DefaultSchedulerName)
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	pod.TerminationGracePeriodSeconds = cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	pod.ServiceAccountName = cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	pod.DeprecatedServiceAccount = ""
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			setContainerDefaults(&containers[i])
		}
	}
	mode := new(corev1.ConfigMapVolumeSourceDefaultMode)
	for i := range pod.Volumes {
		switch v := &pod.Volumes[i].VolumeSource; {
		case v.ConfigMap != nil:
			v.ConfigMap.DefaultMode = cmp.Or(v.ConfigMap.DefaultMode, mode)
		case v.Secret != nil:
			v.Secret.DefaultMode = cmp.Or(v.Secret.DefaultMode, mode)
		case v.Projected != nil:
			v.Projected.DefaultMode = cmp.Or(v.Projected.DefaultMode, mode)
		case v.DownwardAPI != nil:
			v.DownwardAPI.DefaultMode = cmp.Or(v.DownwardAPI.DefaultMode, mode)
		case v.HostPath != nil:
			v.HostPath.Type = cmp.Or(v.HostPath.Type, new(corev1.HostPathUnset))
		case *v == corev1.VolumeSource{}:
			v.EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
}

func setContainerDefaults(c *corev1.Container) {
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	c.ImagePullPolicy = cmp.Or(c.ImagePullPolicy, pullPolicy(c.Image))
	for i, port := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if from := env.ValueFrom; from != nil && from.FieldRef != nil {
			from.FieldRef.APIVersion = cmp.Or(from.FieldRef.APIVersion, "v1")
		}
	}
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		probe.TimeoutSeconds = cmp.Or(probe.TimeoutSeconds, 1)
		probe.PeriodSeconds = cmp.Or(probe.PeriodSeconds, 10)
		probe.SuccessThreshold = cmp.Or(probe.SuccessThreshold, 1)
		probe.FailureThreshold = cmp.Or(probe.FailureThreshold, 3)
		if get := probe.HTTPGet; get != nil {
			get.Path = cmp.Or(get.Path, "/")
			get.Scheme = cmp.Or(get.Scheme, corev1.URISchemeHTTP)
		}
	}
}

func pullPolicy(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image[strings.LastIndex(image, "/")+1:], "@")
	if _, tag, tagged := strings.Cut(name, ":"); tag == "latest" || !tagged && !pinned {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func allContainers(pod *corev1.PodSpec) []corev1.Container {
	return slices.Concat(pod.InitContainers, pod.Containers)
}
