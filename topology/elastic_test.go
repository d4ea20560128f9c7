package topology_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/topology"
)

func TestWorkersOfRealPlatforms(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	type nodes struct {
		count              int
		name, label, taint string
	}
	const arm = corev1.LabelArchStable
	// An API that one case adds stays for the later ones.
	for _, test := range []struct {
		name, group, kind string
		nodes             []nodes
		want              string
	}{
		{name: "Fargate", nodes: []nodes{{count: 6, name: "fargate", taint: "eks.amazonaws.com/compute-type"}}, want: "HighlyAvailable nodes=6 quorum=3 elastic"},
		{name: "one node of Karpenter's", nodes: []nodes{{count: 1, name: "ip", label: "karpenter.sh/nodepool=default"}}, want: "HighlyAvailable nodes=1 quorum=3 elastic"},
		// https://github.com/grafana/k8s-monitoring-helm/issues/709
		{name: "GKE on Arm", nodes: []nodes{{count: 3, name: "arm", taint: arm}}, want: "HighlyAvailable nodes=3 quorum=3"},
		{name: "GKE on both", nodes: []nodes{{count: 3, name: "arm", taint: arm}, {count: 1, name: "amd"}}, want: "SingleReplica nodes=1 quorum=1"},
		{name: "Autopilot with no node", group: "auto.gke.io", kind: "AllowlistedWorkload", want: "HighlyAvailable nodes=0 quorum=3 elastic"},
		{name: "Autopilot with one", nodes: []nodes{{count: 1, name: "gk3-shop"}}, want: "HighlyAvailable nodes=1 quorum=3 elastic"},
		{name: "standard GKE", nodes: []nodes{{count: 1, name: "gke-shop"}}, want: "SingleReplica nodes=1 quorum=1"},
		{
			name: "Karpenter with only its own nodes", group: "karpenter.sh", kind: "NodePool",
			nodes: []nodes{{count: 2, name: "system", taint: "karpenter.sh/controller"}}, want: "HighlyAvailable nodes=0 quorum=3 elastic",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.group != "" {
				c.Define(t, test.group, test.kind)
			}
			for _, some := range test.nodes {
				for i := range some.count {
					node := c.AddNode(t, fmt.Sprint(some.name, "-", i), strings.Fields(some.label)...)
					if some.taint != "" {
						node.Spec.Taints = []corev1.Taint{{Key: some.taint, Effect: corev1.TaintEffectNoSchedule}}
					}
					if _, err := c.Client.Typed.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{}); err != nil {
						t.Fatal(err)
					}
				}
			}
			testcluster.Eventually(t, func() error {
				workers := mustDetect(t, c).Workers
				got := fmt.Sprintf("%s nodes=%d quorum=%d", workers.Mode, workers.Nodes, workers.Quorum)
				if workers.Elastic {
					got += " elastic"
				}
				if got != test.want {
					return fmt.Errorf("got %s, want %s", got, test.want)
				}
				return nil
			})
		})
	}
}

func TestAWebhooksDenialIsNoAnswerToTheProbe(t *testing.T) {
	c := testcluster.Shared(t)
	namespace := c.Namespace(t)
	c.Admit(t, namespace, "services", func(*admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		return &admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid}}
	})
	_, err := topology.Probe(t.Context(), c.Client, namespace)
	wantError(t, err, "denied the request")
}
