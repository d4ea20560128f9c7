package charts_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/charts"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/release"
)

// podOf returns the pod of a built-in chart's one workload.
func podOf(t *testing.T, chart string, spec release.Spec, given values) corev1.PodSpec {
	t.Helper()
	spec.Name, spec.Chart = "a", "builtin:"+chart
	kind := "Deployment"
	if chart == "etcd" {
		kind = "StatefulSet"
	}
	type workload struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	return find[workload](t, kind, spec, given).Spec.Template.Spec
}

// CRI-O refuses a name that it would have to look for in several registries.
func TestImagesNameTheirRegistry(t *testing.T) {
	for _, chart := range charts.Names() {
		image := podOf(t, chart, release.Spec{}, nil).Containers[0].Image
		if host, _, found := strings.Cut(image, "/"); !found || !strings.Contains(host, ".") && host != "localhost" {
			t.Errorf("%s runs %s", chart, image)
		}
	}
}

// https://github.com/cryostatio/cryostat-operator/issues/969
func TestPodsHaveAUserUnlessOpenShiftPicksOne(t *testing.T) {
	for _, chart := range charts.Names() {
		for namespace, own := range map[string]bool{"default": true, "kube-system": true, "shop": false, "openshift-shop": false} {
			spec := release.Spec{Namespace: namespace, APIVersions: []string{"security.openshift.io/v1"}}
			if context := podOf(t, chart, spec, nil).SecurityContext; (context.RunAsUser != nil) != own || (context.FSGroup != nil) != own {
				t.Errorf("%s in %s: got %v", chart, namespace, context)
			}
		}
	}
}

func TestTheControlPlanePoolIsScheduledOnEachDistribution(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Scheduler: true})
	core := c.Client.Typed.CoreV1()
	noSchedule := corev1.Taint{Key: testcluster.ControlPlane, Effect: corev1.TaintEffectNoSchedule}
	for name, server := range map[string]struct {
		label  string
		taints []corev1.Taint
	}{
		"kubeadm": {testcluster.ControlPlane, []corev1.Taint{noSchedule}},
		// The label has a value there: https://github.com/kubernetes-csi/csi-driver-nfs/issues/407
		"k3s": {testcluster.ControlPlane + "=true", []corev1.Taint{{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoExecute}}},
		// https://github.com/rancher/rke2/issues/1061
		"rke2": {testcluster.ControlPlane + "=true", []corev1.Taint{noSchedule, {Key: "node-role.kubernetes.io/etcd", Value: "true", Effect: corev1.TaintEffectNoExecute}}},
	} {
		node := c.AddNode(t, name, server.label)
		node.Spec.Taints = server.taints
		if _, err := core.Nodes().Update(t.Context(), node, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		spec := podOf(t, "service", release.Spec{}, values{"pool": "controlPlane", "nodeSelector": values{corev1.LabelHostname: name}})
		pods := core.Pods(metav1.NamespaceDefault)
		if _, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		testcluster.Eventually(t, func() error {
			pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
			if err == nil && pod.Spec.NodeName != name {
				return fmt.Errorf("no place on %s: %v", name, pod.Status.Conditions)
			}
			return err
		})
	}
}
