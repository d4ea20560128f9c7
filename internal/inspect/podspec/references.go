package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
)

// ChecksumAnnotation is where the fit rule restart puts the checksum of the configuration that the pods read.
const ChecksumAnnotation = "topoform.io/config-checksum"

// Use is how a pod uses another object.
type Use string

// The uses. The kubelet updates only a Volume while the pod runs.
const (
	// Named is a use that reads no data into the pod, such as of a ServiceAccount, a class or a pull Secret.
	Named       Use = ""
	Environment Use = "environment variables"
	SubPath     Use = "a subPath mount"
	InitVolume  Use = "a volume that only init containers mount"
	Volume      Use = "a volume"
)

// Reference is a pod's use of another object.
type Reference struct {
	manifest.ID

	Use Use
	// Key is the one key of a ConfigMap or a Secret that is read, or empty for all.
	Key string
	// Optional is set if the pod starts without the object.
	Optional bool
}

// Reads reports whether the value of that key reaches the pod.
func (r Reference) Reads(key string) bool {
	return r.Use != Named && (r.Key == "" || r.Key == key)
}

// References lists the objects that a pod in the namespace refers to. An object may be listed several times.
func References(pod *corev1.PodSpec, namespace string) []Reference {
	refs := []Reference{
		{ID: manifest.ID{Kind: "ServiceAccount", Name: pod.ServiceAccountName}},
		{ID: manifest.ID{Group: schedulingv1.GroupName, Kind: "PriorityClass", Name: pod.PriorityClassName}},
	}
	if pod.RuntimeClassName != nil {
		refs = append(refs, Reference{ID: manifest.ID{Group: nodev1.GroupName, Kind: "RuntimeClass", Name: *pod.RuntimeClassName}})
	}
	for _, pull := range pod.ImagePullSecrets {
		refs = append(refs, reference("Secret", pull.Name, Named, "", nil))
	}
	for _, container := range allContainers(pod) {
		refs = append(refs, fromEnvironment(container)...)
	}
	for _, volume := range pod.Volumes {
		refs = append(refs, fromVolume(pod, volume)...)
	}
	for i := range refs {
		if refs[i].Group == "" {
			refs[i].Namespace = namespace
		}
	}
	return slices.DeleteFunc(refs, func(r Reference) bool { return r.Name == "" })
}

// StorageClass is the reference of a claim that names a class.
func StorageClass(name string) Reference {
	return Reference{ID: manifest.ID{Group: storagev1.GroupName, Kind: "StorageClass", Name: name}}
}

func reference(kind, name string, use Use, key string, optional *bool) Reference {
	return Reference{ID: manifest.ID{Kind: kind, Name: name}, Use: use, Key: key, Optional: optional != nil && *optional}
}

func fromEnvironment(container corev1.Container) []Reference {
	var refs []Reference
	for _, from := range container.EnvFrom {
		if r := from.ConfigMapRef; r != nil {
			refs = append(refs, reference("ConfigMap", r.Name, Environment, "", r.Optional))
		}
		if r := from.SecretRef; r != nil {
			refs = append(refs, reference("Secret", r.Name, Environment, "", r.Optional))
		}
	}
	for _, env := range container.Env {
		if env.ValueFrom == nil {
			continue
		}
		if r := env.ValueFrom.ConfigMapKeyRef; r != nil {
			refs = append(refs, reference("ConfigMap", r.Name, Environment, r.Key, r.Optional))
		}
		if r := env.ValueFrom.SecretKeyRef; r != nil {
			refs = append(refs, reference("Secret", r.Name, Environment, r.Key, r.Optional))
		}
	}
	return refs
}

func fromVolume(pod *corev1.PodSpec, volume corev1.Volume) []Reference {
	var refs []Reference
	project := func(kind, name string, items []corev1.KeyToPath, optional *bool) {
		// The kubelet sets up only the volumes that a container mounts.
		for _, m := range mountsOf(pod, volume.Name) {
			refs = append(refs, m.references(kind, name, items, optional)...)
		}
	}
	switch v := volume.VolumeSource; {
	case v.ConfigMap != nil:
		project("ConfigMap", v.ConfigMap.Name, v.ConfigMap.Items, v.ConfigMap.Optional)
	case v.Secret != nil:
		project("Secret", v.Secret.SecretName, v.Secret.Items, v.Secret.Optional)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if s := source.ConfigMap; s != nil {
				project("ConfigMap", s.Name, s.Items, s.Optional)
			}
			if s := source.Secret; s != nil {
				project("Secret", s.Name, s.Items, s.Optional)
			}
		}
	case v.PersistentVolumeClaim != nil:
		refs = append(refs, reference("PersistentVolumeClaim", v.PersistentVolumeClaim.ClaimName, Named, "", nil))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil && v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName != nil:
		refs = append(refs, StorageClass(*v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName))
	}
	return refs
}

// mount is one way in which a pod mounts a volume. Its path is empty for the whole volume.
type mount struct {
	use  Use
	path string
}

func mountsOf(pod *corev1.PodSpec, volume string) []mount {
	var mounts []mount
	for i, container := range allContainers(pod) {
		endsEarly := i < len(pod.InitContainers) && container.RestartPolicy == nil
		for _, m := range container.VolumeMounts {
			switch {
			case m.Name != volume:
			case m.SubPath != "" || m.SubPathExpr != "":
				mounts = append(mounts, mount{SubPath, m.SubPath})
			case endsEarly:
				mounts = append(mounts, mount{use: InitVolume})
			default:
				mounts = append(mounts, mount{use: Volume})
			}
		}
	}
	if slices.Contains(mounts, mount{use: Volume}) {
		return slices.DeleteFunc(mounts, func(m mount) bool { return m.use == InitVolume })
	}
	return mounts
}

func (m mount) references(kind, name string, items []corev1.KeyToPath, optional *bool) []Reference {
	if len(items) == 0 && m.path != "" {
		// The object must exist, but the key need not. For a missing file, the kubelet mounts an empty directory.
		return []Reference{reference(kind, name, Named, "", optional), reference(kind, name, m.use, m.path, new(true))}
	}
	if len(items) == 0 {
		return []Reference{reference(kind, name, m.use, "", optional)}
	}
	var refs []Reference
	for _, item := range items {
		use := Named
		if m.path == "" || strings.HasPrefix(item.Path+"/", m.path+"/") {
			use = m.use
		}
		refs = append(refs, reference(kind, name, use, item.Key, optional))
	}
	return refs
}

// IsConfig reports whether the object is a ConfigMap or a Secret.
func IsConfig(id manifest.ID) bool {
	return id.Group == "" && (id.Kind == "ConfigMap" || id.Kind == "Secret")
}

// Data returns the keys of a ConfigMap or a Secret, with their values as they are stored. A nil object has none.
func Data(config *manifest.Object) map[string]string {
	data := map[string]string{}
	if config == nil {
		return data
	}
	stored := config.AsStored()
	for _, field := range []string{"data", "binaryData"} {
		for key, value := range untyped.Map(stored.Field(field)) {
			if value == nil {
				value = ""
			}
			data[key] = fmt.Sprint(value)
		}
	}
	for key, value := range untyped.Map(config.Field("stringData")) {
		if value == mask.Hidden { // A golden file has the same mask in either field.
			data[key] = mask.Hidden
		}
	}
	return data
}
