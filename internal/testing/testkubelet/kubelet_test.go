package testkubelet_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
)

// Pods that really run are tested where they are needed, in internal/feature/etcd.
func TestPodsThatAreOnlyReported(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	c.AddNode(t, "node")
	kubelet := testkubelet.Start(t, c.Client, nil)
	pods := c.Client.Typed.CoreV1().Pods(c.Namespace(t))
	for _, policy := range []corev1.RestartPolicy{corev1.RestartPolicyAlways, corev1.RestartPolicyNever} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node", RestartPolicy: policy, Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		pod.Name = "server"
		if policy == corev1.RestartPolicyNever {
			pod.Name = "job"
		}
		if _, err := pods.Create(t.Context(), pod, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	await := func(name, want string) {
		t.Helper()
		testcluster.Eventually(t, func() error {
			pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
			if got := fmt.Sprint(pod.Status.Phase, " ", testkubelet.Ready(pod)); err == nil && got != want {
				return fmt.Errorf("%s is %s, not %s", name, got, want)
			}
			return err
		})
	}
	await("server", "Running true")
	await("job", "Succeeded false")

	kubelet.Script(func(*corev1.Pod) testkubelet.Outcome {
		return testkubelet.Outcome{State: testkubelet.Crashing, Log: "starting\nout of luck\n"}
	})
	await("server", "Running false")
	log, err := pods.GetLogs("server", &corev1.PodLogOptions{TailLines: new(int64(1))}).DoRaw(t.Context())
	if string(log) != "out of luck\n" {
		t.Errorf("the log is %q: %v", log, err)
	}

	if err := pods.Delete(t.Context(), "server", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	testcluster.Eventually(t, func() error {
		if _, err := pods.Get(t.Context(), "server", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.New("the pod is still there")
		}
		return nil
	})
}
