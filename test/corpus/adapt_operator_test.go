package corpus_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/internal/feature/adapt"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/internal/testing/testkubelet"
	"github.com/topoform/topoform/manifest"
)

func TestAdaptedChartsFollowTheTopology(t *testing.T) {
	corpus(t)
	if !slow() {
		t.Skip("set TOPOFORM_SLOW=1 to run it")
	}
	klog.SetLogger(logr.Discard())
	site := newMachine(t)
	site.Cluster = testcluster.Start(t, testcluster.Options{Controllers: true, Scheduler: true})
	site.AddNode(t, "a", testcluster.ControlPlane, testcluster.Zone+"a")
	testkubelet.Start(t, site.Client, nil)
	s := site.shell(t)
	scaled := s.adaptCharts(10)
	s.operate()

	s.awaitShape(scaled, 1)
	s.drain("a", nil)
	s.cordon("a", false)

	for _, node := range []string{"b", "c"} {
		s.AddNode(t, node, testcluster.Zone+node)
	}
	s.awaitShape(scaled, 3)
	for _, node := range []string{"a", "b", "c"} {
		s.drain(node, scaled)
		s.cordon(node, false)
		s.awaitShape(scaled, 3)
	}

	for _, node := range []string{"b", "c"} {
		s.drain(node, scaled)
		s.must(s.Client.Typed.CoreV1().Nodes().Delete(t.Context(), node, metav1.DeleteOptions{}))
	}
	s.awaitShape(scaled, 1)
	s.drain("a", nil)
}

// adaptCharts writes a release file with so many charts that adapt was not tuned on, each in a namespace of its own,
// and returns the Deployments that are scaled.
func (s *shell) adaptCharts(want int) (scaled []types.NamespacedName) {
	var files []string
	for _, chart := range slices.DeleteFunc(chartNames(s.t), func(name string) bool { return !isHeldOut(name) }) {
		path := filepath.Join(corpus(s.t), chart)
		if len(files) == want || s.try(s.topoform, "render", "app", path).status != 0 {
			continue
		}
		// No pod runs that could answer the apiserver, and two releases cannot own the same CRDs.
		if _, objects := s.rendered("app", path, "--include-crds"); slices.ContainsFunc(objects, func(o *manifest.Object) bool {
			return strings.HasSuffix(o.GetKind(), "WebhookConfiguration") || o.GetKind() == "APIService" || o.GetKind() == "CustomResourceDefinition"
		}) {
			continue
		}
		namespace := s.Namespace(s.t)
		decisions := slices.DeleteFunc(s.adapt(chart, "-n", namespace).Workloads, func(d adapt.Decision) bool { return !d.Scaled })
		for _, decision := range decisions {
			scaled = append(scaled, types.NamespacedName{Namespace: namespace, Name: strings.TrimPrefix(decision.Object, "Deployment/")})
		}
		if len(decisions) > 0 {
			files = append(files, chart+"/topoform.yaml")
		}
	}
	if len(files) < want {
		s.t.Skipf("the corpus has only %d charts to scale", len(files))
	}
	s.t.Logf("%d Deployments are scaled in %s", len(scaled), files)
	s.must(os.WriteFile(filepath.Join(s.dir, "topoform.yaml"), fmt.Appendf(nil, "include: [%s]\n", strings.Join(files, ", ")), 0o600))
	return scaled
}

// operate runs the operator until the test ends, and starts it again when it exits for a new topology, as a kubelet would.
func (s *shell) operate() {
	stopped := make(chan struct{})
	var log strings.Builder
	go func() {
		defer close(stopped)
		for {
			cmd := exec.CommandContext(s.t.Context(), s.topoform, "run", "-c", "topoform.yaml", "--hold-up=1s", "--hold-down=1s", "--listen=127.0.0.1:0")
			cmd.Dir, cmd.Stderr = s.dir, &log
			cmd.Env = []string{"HOME=" + s.home, "KUBECONFIG=" + s.Kubeconfig, "HELM_NAMESPACE=" + s.namespace}
			if err := cmd.Run(); err != nil {
				fmt.Fprintln(&log, "the operator has ended:", err)
				return
			}
		}
	}()
	s.t.Cleanup(func() {
		<-stopped
		if s.t.Failed() {
			s.t.Logf("the operator's log ends:\n%s", log.String()[max(0, log.Len()-6000):])
		}
	})
}

// await repeats a step for longer than [testcluster.Eventually] does, as ten charts take their time.
func (s *shell) await(what string, attempt func(context.Context) error) {
	s.t.Helper()
	started := time.Now()
	for err := attempt(s.t.Context()); err != nil; err = attempt(s.t.Context()) {
		if time.Since(started) > 4*time.Minute {
			s.t.Fatalf("%s: %v", what, err)
		}
		time.Sleep(time.Second)
	}
	s.t.Logf("%s: %s", what, time.Since(started).Round(time.Second))
}

// awaitShape waits until every pod is ready, and each Deployment has one and no budget, or several and a budget.
func (s *shell) awaitShape(scaled []types.NamespacedName, nodes int) {
	s.t.Helper()
	s.await(fmt.Sprint("settling on ", nodes), func(ctx context.Context) error {
		budgets, err := s.Client.Typed.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
		s.must(err)
		for _, name := range scaled {
			d, err := s.Client.Typed.AppsV1().Deployments(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			budgeted := slices.ContainsFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool {
				selector, _ := metav1.LabelSelectorAsSelector(b.Spec.Selector)
				return b.Namespace == d.Namespace && selector.Matches(labels.Set(d.Spec.Template.Labels))
			})
			n, status := *d.Spec.Replicas, d.Status
			if n > 1 != (nodes > 1) || budgeted != (nodes > 1) ||
				status.ObservedGeneration != d.Generation || status.Replicas != n || status.UpdatedReplicas != n || status.ReadyReplicas != n {
				return fmt.Errorf("%s wants %d replicas, has a budget: %t, and reports %+v", name, n, budgeted, status)
			}
		}
		for _, pod := range s.runningPods("") {
			if !testkubelet.Ready(&pod) {
				return fmt.Errorf("pod %s is not ready: %+v", pod.Name, pod.Status)
			}
		}
		return nil
	})
}

func (s *shell) runningPods(selector string) []corev1.Pod {
	pods, err := s.Client.Typed.CoreV1().Pods("").List(s.t.Context(), metav1.ListOptions{FieldSelector: selector})
	s.must(err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return pod.Status.Phase == corev1.PodSucceeded || owner != nil && owner.Kind == "DaemonSet"
	})
}

func (s *shell) cordon(node string, on bool) {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
	_, err := s.Client.Typed.CoreV1().Nodes().Patch(s.t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
	s.must(err)
}

// drain evicts a node's pods as kubectl does. Each of the Deployments must keep a ready pod meanwhile.
func (s *shell) drain(node string, serving []types.NamespacedName) {
	s.t.Helper()
	s.cordon(node, true)
	s.await("draining "+node, func(ctx context.Context) error {
		var left []error
		for _, pod := range s.runningPods("spec.nodeName=" + node) {
			// A StatefulSet's next pod has the same name. Without retries, the client waits out no refusal's Retry-After.
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID))}
			err := s.Client.Typed.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
				Body(eviction).MaxRetries(0).Do(ctx).Error()
			left = append(left, fmt.Errorf("evicting %s", pod.Name), err)
		}
		pods := s.runningPods("")
		for _, name := range serving {
			d, err := s.Client.Typed.AppsV1().Deployments(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
			s.must(err)
			selector, _ := metav1.LabelSelectorAsSelector(d.Spec.Selector)
			if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
				return pod.Namespace == d.Namespace && selector.Matches(labels.Set(pod.Labels)) && testkubelet.Ready(&pod)
			}) {
				s.t.Errorf("while %s drains, %s has no ready pod", node, name)
			}
		}
		return errors.Join(left...)
	})
}
