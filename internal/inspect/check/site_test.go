package check_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
)

// site is one scenario's namespace and nodes, and an administrator's progress in it: install, restart
// the Deployment, then drain the first node that has one of its pods.
type site struct {
	*testcluster.Cluster
	scenario

	t               *testing.T
	name, namespace string
	objects         []*manifest.Object
	steps           []func() error
	restarts        int
	// evictable has the pods that were on node when it was cordoned.
	node      string
	evictable []string
}

func newSite(t *testing.T, c *testcluster.Cluster, name string, s scenario) *site {
	for i := range s.nodes {
		node := fmt.Sprint(name, "-", i)
		c.AddNode(t, node, "site="+name, corev1.LabelHostname+"="+node, fmt.Sprint("first=", i == 0))
	}
	site := &site{Cluster: c, scenario: s, t: t, name: name, node: name + "-0", namespace: c.Namespace(t)}
	site.upgrade(nil)
	return site
}

// upgrade starts again with other objects.
func (s *site) upgrade(objects []*manifest.Object) {
	dropped := slices.DeleteFunc(s.objects, func(old *manifest.Object) bool {
		return slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.ID() == old.ID() })
	})
	for _, o := range dropped {
		if err := s.resource(o).Delete(s.t.Context(), o.GetName(), metav1.DeleteOptions{}); err != nil {
			s.t.Fatal(err)
		}
	}
	s.objects = objects
	s.steps = []func() error{s.cordon(false), s.apply, s.rolledOut, s.apply, s.rolledOut, s.cordon(true), s.drain}
	if s.crashing { // Such pods never finish a rollout.
		s.steps = slices.Delete(s.steps, 3, 5)
	}
}

// advance takes the steps that are left, and returns what stops it.
func (s *site) advance() error {
	for ; len(s.steps) > 0; s.steps = s.steps[1:] {
		if err := s.steps[0](); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) resource(o *manifest.Object) dynamic.ResourceInterface {
	return s.Client.Dynamic.Resource(o.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(o.GetKind()) + "s")).Namespace(s.namespace)
}

// apply restarts the pods. It keeps them on the site's nodes, and on the first if they may.
func (s *site) apply() error {
	s.restarts++
	for _, o := range s.objects {
		o = o.Clone()
		if template, ok := o.Field("spec", "template").(map[string]any); ok {
			first := map[string]any{"matchExpressions": []any{map[string]any{"key": "first", "operator": "In", "values": []any{"true"}}}}
			if err := errors.Join(
				unstructured.SetNestedField(template, fmt.Sprint(s.restarts), "metadata", "annotations", "restart"),
				unstructured.SetNestedField(template, s.name, "spec", "nodeSelector", "site"),
				unstructured.SetNestedSlice(template, []any{map[string]any{"weight": int64(100), "preference": first}},
					"spec", "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"),
			); err != nil {
				return err
			}
		}
		if _, err := s.resource(o).Apply(s.t.Context(), o.GetName(), &o.Unstructured, metav1.ApplyOptions{FieldManager: "test"}); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) pods() []corev1.Pod {
	pods, err := s.Client.Typed.CoreV1().Pods(s.namespace).List(s.t.Context(), metav1.ListOptions{LabelSelector: "name=web"})
	if err != nil {
		s.t.Fatal(err)
	}
	return pods.Items
}

func (s *site) rolledOut() error {
	d, err := s.Client.Typed.AppsV1().Deployments(s.namespace).Get(s.t.Context(), "web", metav1.GetOptions{})
	if err != nil {
		return err
	}
	pods := s.pods()
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				return errors.New(condition.Message)
			}
		}
		if pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("%s is %s", pod.Name, pod.Status.Phase)
		}
	}
	want := *d.Spec.Replicas
	done := d.Status.UpdatedReplicas == want && d.Status.AvailableReplicas == want && len(pods) == int(want)
	if d.Status.ObservedGeneration < d.Generation || len(pods) < int(want) || !done && !s.crashing {
		return fmt.Errorf("still rolling out: %+v", d.Status)
	}
	return nil
}

func (s *site) onNode() (names []string) {
	for _, pod := range s.pods() {
		if pod.Spec.NodeName == s.node {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (s *site) cordon(on bool) func() error {
	return func() error {
		if on {
			s.node = slices.MinFunc(s.pods(), func(a, b corev1.Pod) int { return strings.Compare(a.Spec.NodeName, b.Spec.NodeName) }).Spec.NodeName
			s.evictable = s.onNode()
		}
		patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
		_, err := s.Client.Typed.CoreV1().Nodes().Patch(s.t.Context(), s.node, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
}

// drain is over when the node is empty and the evicted pods' replacements are elsewhere, or waiting.
func (s *site) drain() error {
	var obstacles []error
	for _, name := range s.onNode() {
		if !slices.Contains(s.evictable, name) {
			obstacles = append(obstacles, fmt.Errorf("%s %s", name, cameBack))
			s.evictable = append(s.evictable, name)
			continue
		}
		// Without retries, as the client would otherwise wait out each refusal's Retry-After.
		err := s.Client.Typed.CoreV1().RESTClient().Post().Namespace(s.namespace).Resource("pods").Name(name).SubResource("eviction").
			Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}).MaxRetries(0).Do(s.t.Context()).Error()
		obstacles = append(obstacles, fmt.Errorf("evicting %s", name), err)
	}
	if len(obstacles) > 0 {
		return errors.Join(obstacles...)
	}
	if pods := s.pods(); len(pods) == 0 || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return len(pod.Status.Conditions) == 0 || pod.Spec.NodeName == s.node
	}) {
		return errors.New("the scheduler has not placed the replacements yet")
	}
	return nil
}
