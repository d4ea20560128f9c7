package operator_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/operator"
)

func everything() rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}}
}

func (s *site) awaits(what string, want any, read func() (any, error)) {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		got, err := read()
		if err == nil && got != want {
			return fmt.Errorf("%s is %v, want %v", what, got, want)
		}
		return err
	})
}

func (s *site) note(name, key string) (string, error) {
	note, err := s.Client.Typed.CoreV1().ConfigMaps(s.namespace).Get(s.t.Context(), name, metav1.GetOptions{})
	return note.Data[key], err
}

func (s *site) noteSays(name, text string) {
	s.t.Helper()
	s.awaits(name, text, func() (any, error) { return s.note(name, "text") })
}

func (s *site) patchNote(name, patch string) {
	s.t.Helper()
	_, err := s.Client.Typed.CoreV1().ConfigMaps(s.namespace).
		Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "rival"})
	s.check(err)
}

func (s *site) scribble(name string) { s.patchNote(name, `{"data":{"text":"scribbled"}}`) }

func (s *site) deployment(namespace, name string) (*appsv1.Deployment, error) {
	return s.Client.Typed.AppsV1().Deployments(namespace).Get(s.t.Context(), name, metav1.GetOptions{})
}

// runs waits for a Deployment's replicas, and for a budget if and only if there are several.
func (s *site) runs(namespace, name string, replicas int32) {
	s.t.Helper()
	s.awaits(name, fmt.Sprint(replicas, replicas > 1), func() (any, error) {
		deployment, err := s.deployment(namespace, name)
		if err != nil {
			return nil, err
		}
		_, err = s.Client.Typed.PolicyV1().PodDisruptionBudgets(namespace).Get(s.t.Context(), name, metav1.GetOptions{})
		return fmt.Sprint(*deployment.Spec.Replicas, !apierrors.IsNotFound(err)), nil
	})
}

func (s *site) routes(service, value string) {
	s.t.Helper()
	s.awaits("trafficDistribution", value, func() (any, error) {
		live, err := s.Client.Typed.CoreV1().Services(s.namespace).Get(s.t.Context(), service, metav1.GetOptions{})
		if live.Spec.TrafficDistribution == nil {
			return "", err
		}
		return *live.Spec.TrafficDistribution, err
	})
}

// rollOut does for a Deployment what its controller and the kubelets would.
func (s *site) rollOut(namespace, name string) {
	s.t.Helper()
	testcluster.Eventually(s.t, func() error {
		deployment, err := s.deployment(namespace, name)
		if err != nil {
			return err
		}
		n := *deployment.Spec.Replicas
		deployment.Status = appsv1.DeploymentStatus{
			ObservedGeneration: deployment.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			},
		}
		_, err = s.Client.Typed.AppsV1().Deployments(namespace).UpdateStatus(s.t.Context(), deployment, metav1.UpdateOptions{})
		return err
	})
}

// events returns the messages of the Events with a reason.
func (s *site) events(reason string) (messages []string) {
	for _, event := range must(s.Client.Typed.CoreV1().Events(s.namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})).Items {
		messages = append(messages, event.Message)
	}
	return messages
}

func (s *site) announces(reason, text string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("an Event %s with %q", reason, text), func() bool {
		return slices.ContainsFunc(s.events(reason), func(message string) bool { return strings.Contains(message, text) })
	})
}

// reports waits until just these of the four conditions are True.
func (s *site) reports(want string) {
	s.t.Helper()
	s.awaits("the status", want, func() (any, error) {
		status, err := operator.ReadStatus(s.t.Context(), s.Client, s.namespace, "topoform")
		if err != nil {
			return nil, err
		}
		return holding(status.Conditions), nil
	})
}

func holding(conditions []metav1.Condition) string {
	return strings.Join(slices.DeleteFunc([]string{"Available", "Progressing", "Degraded", "Upgradeable"}, func(kind string) bool {
		return !meta.IsStatusConditionTrue(conditions, kind)
	}), " ")
}

func (s *site) metric(name, release string, value int) string {
	return fmt.Sprintf("topoform_%s{namespace=%q,release=%q} %d", name, s.namespace, release, value)
}

// writesBy lists what a user has written since a point in the audit log, but for Leases.
func (s *site) writesBy(user string, since int) (writes []testcluster.Request) {
	for _, request := range s.Audit(s.t)[since:] {
		if request.User == user+"@"+s.namespace && request.Writes() && request.Resource != "leases" {
			writes = append(writes, request)
		}
	}
	return writes
}

// mount shows files in a directory as the kubelet shows a ConfigMap: by swapping one link.
func (s *site) mount(directory string, files map[string]string) {
	s.t.Helper()
	revision := "..revision-" + rand.String(6)
	for path, content := range files {
		s.write(directory+"/"+revision+"/"+path, content)
	}
	s.check(errors.Join(os.Symlink(revision, s.path(directory+"/..next")), os.Rename(s.path(directory+"/..next"), s.path(directory+"/..data"))))
	for path := range files {
		top, _, _ := strings.Cut(path, "/")
		if err := os.Symlink("..data/"+top, s.path(directory+"/"+top)); !os.IsExist(err) {
			s.check(err)
		}
	}
}

// install applies builtin:operator with the permissions that `topoform rbac` derives. The function that it
// returns starts the operator as the pod would be: with its token, arguments, environment and ConfigMap.
func (s *site) install(flags ...string) (start func() *process) {
	s.t.Helper()
	s.write("rbac.yaml", s.topoform("rbac", "-c", "topoform.yaml", "-o", "values"))
	s.topoform(append([]string{"apply", "topoform", "builtin:operator", "--wait=false", "-f", "rbac.yaml", "--set-file", "config=topoform.yaml"}, flags...)...)
	return s.pod()
}

// mountVolumes shows the operator's ConfigMap and Secret in the directories etc and run, as the kubelet would.
func (s *site) mountVolumes() {
	s.t.Helper()
	core := s.Client.Typed.CoreV1()
	for _, volume := range must(s.deployment(s.namespace, "topoform")).Spec.Template.Spec.Volumes {
		files := map[string]string{}
		switch {
		case volume.ConfigMap != nil:
			files = must(core.ConfigMaps(s.namespace).Get(s.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})).Data
			for _, item := range volume.ConfigMap.Items {
				content := files[item.Key]
				delete(files, item.Key)
				files[item.Path] = content
			}
			s.mount("etc", files)
		case volume.Secret != nil:
			for key, content := range must(core.Secrets(s.namespace).Get(s.t.Context(), volume.Secret.SecretName, metav1.GetOptions{})).Data {
				files[key] = string(content)
			}
			s.mount("run", files)
		}
	}
}

// pod returns a function that starts the installed operator as its pod would be.
func (s *site) pod() (start func() *process) {
	s.t.Helper()
	s.mountVolumes()
	pod := must(s.deployment(s.namespace, "topoform")).Spec.Template.Spec
	paths := strings.NewReplacer("/etc/topoform", s.path("etc"), "/run/topoform", s.path("run"), "/charts", s.dir, "/tmp", s.path("tmp"))
	s.write("tmp/.keep", "")
	container := pod.Containers[0]
	var args []string
	for _, arg := range container.Args {
		args = append(args, paths.Replace(arg))
	}
	access := s.ServiceAccount(s.t, s.namespace, pod.ServiceAccountName)
	return func() *process {
		inPod := *s
		inPod.env = []string{"TMPDIR=" + s.path("tmp")}
		for _, variable := range container.Env {
			inPod.env = append(inPod.env, variable.Name+"="+paths.Replace(variable.Value))
		}
		return inPod.startAs(access, args...)
	}
}

// wasNeverDenied checks that the derived permissions were enough.
func (s *site) wasNeverDenied() {
	s.t.Helper()
	for _, request := range s.Audit(s.t) {
		if request.Code == http.StatusForbidden && request.User == "system:serviceaccount:"+s.namespace+":topoform" {
			s.t.Errorf("the operator was denied: %s", request)
		}
	}
}
