package testkubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const serviceAccountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// files maps relative paths to contents.
type files map[string][]byte

// sandbox is the directory that a pod's process sees as its root. Nothing is mounted. Instead, a claim's directory is
// moved into the sandbox while the pod uses it, which also keeps other pods from using it. A pod on the same node that
// mounts the claim read-only gets a copy.
type sandbox struct {
	kubelet   *Kubelet
	root      string
	claims    map[string]string // from each volume's current path to the path that it returns to
	published map[string]files
}

// attachment is the location of a volume while a pod uses it.
type attachment struct{ node, path string }

// pull copies the images' files to a directory from which sandboxes can link to them.
func (k *Kubelet) pull(images map[string]Image) {
	k.t.Helper()
	k.images = map[string]Image{}
	for repository, image := range images {
		pulled := Image{Entrypoint: image.Entrypoint, Files: map[string]string{}}
		for path, local := range image.Files {
			pulled.Files[path] = filepath.Join(k.dir, "images", repository, path)
			content, err := os.ReadFile(local)
			if err == nil {
				err = writeFile(pulled.Files[path], content)
			}
			if err != nil {
				k.t.Fatal(err)
			}
		}
		k.images[repository] = pulled
	}
}

func (k *Kubelet) image(pod *corev1.Pod) (Image, bool) {
	if image, found := k.images[pod.Spec.Containers[0].Image]; found {
		return image, true
	}
	for repository, image := range k.images {
		if tag, found := strings.CutPrefix(pod.Spec.Containers[0].Image, repository); found && (tag == "" || tag[0] == ':') {
			return image, true
		}
	}
	return Image{}, false
}

func (k *Kubelet) newSandbox(ctx context.Context, pod *corev1.Pod, image Image) (*sandbox, error) {
	s := &sandbox{kubelet: k, root: filepath.Join(k.dir, string(pod.UID)), claims: map[string]string{}, published: map[string]files{}}
	var err error
	for path, pulled := range image.Files {
		path = filepath.Join(s.root, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.Link(pulled, path))
	}
	if automount := pod.Spec.AutomountServiceAccountToken; automount == nil || *automount {
		err = errors.Join(err, s.mountServiceAccount(ctx, pod))
	}
	for path, volume := range mounts(pod) {
		switch {
		case volume.PersistentVolumeClaim != nil:
			err = errors.Join(err, s.attach(pod, volume.PersistentVolumeClaim.ClaimName, path))
		case volume.EmptyDir != nil:
			err = errors.Join(err, os.MkdirAll(filepath.Join(s.root, path), 0o755))
		case volume.Secret == nil && volume.ConfigMap == nil && path != serviceAccountPath:
			err = errors.Join(err, fmt.Errorf("the test kubelet does not support the volume at %s", path))
		}
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func mounts(pod *corev1.Pod) map[string]corev1.Volume {
	byPath := map[string]corev1.Volume{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		byPath[mount.MountPath] = pod.Spec.Volumes[i]
	}
	return byPath
}

func (s *sandbox) mountServiceAccount(ctx context.Context, pod *corev1.Pod) error {
	account := pod.Spec.ServiceAccountName
	if account == "" {
		account = "default"
	}
	token, err := s.kubelet.api.CoreV1().ServiceAccounts(pod.Namespace).
		CreateToken(ctx, account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return s.publish(serviceAccountPath, files{
		"token": []byte(token.Status.Token), "namespace": []byte(pod.Namespace), "ca.crt": s.kubelet.config.CAData,
	})
}

func (s *sandbox) attach(pod *corev1.Pod, name, path string) error {
	claim, err := s.kubelet.cache.PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(name)
	if err != nil {
		return err
	}
	home, mounted := s.kubelet.volumeDir(claim), filepath.Join(s.root, path)
	readOnly := slices.ContainsFunc(pod.Spec.Containers[0].VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == path && m.ReadOnly })
	if other, inUse := s.kubelet.attachments.Load(home); inUse && readOnly && other.(attachment).node == pod.Spec.NodeName {
		return os.CopyFS(mounted, os.DirFS(other.(attachment).path))
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(mounted), 0o755), os.Rename(home, mounted)); err != nil {
		return fmt.Errorf("claim %s is in use: %w", name, err)
	}
	s.claims[mounted] = home
	s.kubelet.attachments.Store(home, attachment{pod.Spec.NodeName, mounted})
	return nil
}

// refresh updates the pod's /etc/hosts and its Secret and ConfigMap volumes.
func (s *sandbox) refresh(pod *corev1.Pod) error {
	// With only "files" as a source, a name that is missing is never asked of the network.
	err := s.publish("/etc", files{"hosts": s.kubelet.hosts(pod.Namespace), "nsswitch.conf": []byte("hosts: files\n")})
	if err != nil {
		return err
	}
	for path, volume := range mounts(pod) {
		content, err := s.kubelet.volumeFiles(pod.Namespace, volume)
		if err == nil && content != nil {
			err = s.publish(path, content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// volumeFiles returns what a Secret or ConfigMap volume holds, and nil for any other.
func (k *Kubelet) volumeFiles(namespace string, volume corev1.Volume) (files, error) {
	content := files{}
	var items []corev1.KeyToPath
	switch {
	case volume.Secret != nil:
		secret, err := k.cache.Secrets().Lister().Secrets(namespace).Get(volume.Secret.SecretName)
		if err != nil {
			return nil, err
		}
		content, items = secret.Data, volume.Secret.Items
	case volume.ConfigMap != nil:
		configMap, err := k.cache.ConfigMaps().Lister().ConfigMaps(namespace).Get(volume.ConfigMap.Name)
		if err != nil {
			return nil, err
		}
		maps.Copy(content, configMap.BinaryData)
		for key, text := range configMap.Data {
			content[key] = []byte(text)
		}
		items = volume.ConfigMap.Items
	default:
		return nil, nil
	}
	if len(items) == 0 {
		return content, nil
	}
	picked := files{}
	for _, item := range items {
		picked[item.Path] = content[item.Key]
	}
	return picked, nil
}

// publish replaces a directory's files all at once, by swapping a link as a real kubelet does.
func (s *sandbox) publish(path string, content files) error {
	if reflect.DeepEqual(s.published[path], content) {
		return nil
	}
	dir := filepath.Join(s.root, path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	version, err := os.MkdirTemp(dir, "..")
	if err != nil {
		return err
	}
	for name, data := range content {
		if err := writeFile(filepath.Join(version, name), data); err != nil {
			return err
		}
		top, _, _ := strings.Cut(name, "/")
		if err := os.Symlink(filepath.Join("..data", top), filepath.Join(dir, top)); err != nil && !os.IsExist(err) {
			return err
		}
	}
	s.published[path] = content
	next := filepath.Join(dir, "..data_tmp")
	return errors.Join(os.Symlink(filepath.Base(version), next), os.Rename(next, filepath.Join(dir, "..data")))
}

func (s *sandbox) remove() {
	var err error
	for mounted, home := range s.claims {
		s.kubelet.attachments.Delete(home)
		err = errors.Join(err, os.Rename(mounted, home))
	}
	err = errors.Join(err, os.RemoveAll(s.root))
	if err != nil {
		s.kubelet.t.Errorf("removing a pod's files: %v", err)
	}
}

func writeFile(path string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o755))
}
