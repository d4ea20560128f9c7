package testkubelet

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	reference  = regexp.MustCompile(`\$\$|\$\(\w+\)`)
	anyAddress = regexp.MustCompile(`(^|=|//)(?:0\.0\.0\.0)?(:\d+)`)
)

// command builds the container's command line and environment. Pods share the machine's network, so an
// argument that would listen on every address is given the pod's own instead.
func (w *worker) command(ctx context.Context, pod *corev1.Pod, container *corev1.Container, image Image) (*exec.Cmd, error) {
	env, err := w.environment(ctx, pod, container)
	if err != nil {
		return nil, err
	}
	program := container.Command
	if len(program) == 0 {
		program = image.Entrypoint
	}
	cmd := &exec.Cmd{Dir: "/"}
	for _, arg := range slices.Concat(program, container.Args) {
		cmd.Args = append(cmd.Args, anyAddress.ReplaceAllString(expand(arg, env), "${1}"+w.address.String()+"${2}"))
	}
	for path := range image.Files {
		if len(program) > 0 && (path == program[0] || strings.HasSuffix(path, "/bin/"+program[0])) {
			cmd.Path = path
		}
	}
	if cmd.Path == "" {
		return nil, fmt.Errorf("image %s cannot run %q", container.Image, program)
	}
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr, err = confine(w.sandbox.root)
	return cmd, err
}

func (w *worker) environment(ctx context.Context, pod *corev1.Pod, container *corev1.Container) (map[string]string, error) {
	apiserver, err := url.Parse(w.kubelet.config.Host)
	if err != nil {
		return nil, err
	}
	env := map[string]string{
		"HOSTNAME":                pod.Name,
		"KUBERNETES_SERVICE_HOST": apiserver.Hostname(),
		"KUBERNETES_SERVICE_PORT": apiserver.Port(),
	}
	for _, source := range container.EnvFrom {
		ref := source.ConfigMapRef
		if ref == nil {
			return nil, fmt.Errorf("the test kubelet does not support %s", &source)
		}
		configMap, err := w.kubelet.api.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil {
			maps.Copy(env, configMap.Data)
		} else if !apierrors.IsNotFound(err) || ref.Optional == nil || !*ref.Optional {
			return nil, err
		}
	}
	fields := map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "status.podIP": w.address.String(),
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = expand(variable.Value, env)
		case from.FieldRef != nil && fields[from.FieldRef.FieldPath] != "":
			env[variable.Name] = fields[from.FieldRef.FieldPath]
		default:
			return nil, fmt.Errorf("the test kubelet does not support %s", from)
		}
	}
	return env, nil
}

// expand replaces $(NAME) as Kubernetes does: an unknown name stays, and $$ is a dollar sign.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := env[strings.Trim(match, "$()")]; found {
			return value
		}
		return match
	})
}
