package operator_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestMetricsCountOnlyWhatWasDone(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	var refusing atomic.Bool
	s.Admit(t, s.namespace, "configmaps", func(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
		isRepair := request.Name == "a-0" && request.UserInfo.Username != "admin" && !*request.DryRun
		return &admissionv1.AdmissionResponse{Allowed: !isRepair || !refusing.Load()}
	})
	p := s.start("op")
	p.serves("/metrics", s.metric("release_healthy", "a", 1))

	refusing.Store(true)
	s.scribble("a-0")
	metrics := p.serves("/metrics", s.metric("release_healthy", "a", 0), s.metric("drift_repairs_total", "a", 0))
	if strings.Contains(metrics, s.metric("reconcile_errors_total", "a", 0)) {
		t.Error("the write that failed is not counted")
	}
	refusing.Store(false)
	p.serves("/metrics", s.metric("release_healthy", "a", 1), s.metric("drift_repairs_total", "a", 1))

	// A new version of the chart is no new revision. A new hook is one. Neither is a repair.
	s.write("notes/Chart.yaml", "{apiVersion: v2, name: notes, version: 9.0.0}")
	eventually(t, "the new version", func() bool { return strings.Contains(s.topoform("status", "a"), "notes-9.0.0") })
	p.serves("/metrics", s.metric("release_revision", "a", 1), s.metric("drift_repairs_total", "a", 1))
	s.write("notes/templates/hook.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: farewell, annotations: {helm.sh/hook: pre-delete}}}")
	p.serves("/metrics", s.metric("release_revision", "a", 2), s.metric("drift_repairs_total", "a", 1))
}

// endTest does for the test's next pod what a kubelet would.
func (s *site) endTest(phase corev1.PodPhase) {
	s.t.Helper()
	pods := s.Client.Typed.CoreV1().Pods(s.namespace)
	testcluster.Eventually(s.t, func() error {
		pod, err := pods.Get(s.t.Context(), "check", metav1.GetOptions{})
		if err != nil || pod.Status.Phase != corev1.PodPending {
			return fmt.Errorf("no test is pending: %w", err)
		}
		_, err = pods.Patch(s.t.Context(), "check", types.MergePatchType, fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase), metav1.PatchOptions{}, "status")
		return err
	})
}

func TestRunsTestsWithTheDerivedPermissions(t *testing.T) {
	for _, atomic := range []bool{false, true} {
		t.Run(fmt.Sprint("atomic ", atomic), func(t *testing.T) {
			s := sharedSite(t, map[string]string{"notes/templates/test.yaml": `{apiVersion: v1, kind: Pod,
  metadata: {name: check, annotations: {helm.sh/hook: test}}, spec: {restartPolicy: Never, containers: [{name: main, image: check}]}}`})
			file := func(text string) string {
				return fmt.Sprintf("releases: [{name: a, chart: %s, test: true, atomic: %t, values: [{text: %s}]}]", s.path("notes"), atomic, text)
			}
			s.write("topoform.yaml", file("first"))
			p := s.install()()
			s.endTest(corev1.PodSucceeded)
			s.reports("Available Upgradeable")
			s.repairs("a-0") // That runs no test, or it would not end.
			p.serves("/metrics", s.metric("drift_repairs_total", "a", 1))

			// A person needs no leave to test what the operator runs.
			byHand := s.command("test", "a")
			byHand.Stderr = t.Output()
			s.check(byHand.Start())
			s.endTest(corev1.PodSucceeded)
			s.check(byHand.Wait())

			s.mount("etc", map[string]string{"topoform.yaml": file("second")})
			s.endTest(corev1.PodFailed)
			p.logs("test hook: failed")
			if atomic {
				p.logs("rolled back to revision 1")
				s.noteSays("a-0", "first")
				p.serves("/metrics", s.metric("release_healthy", "a", 0))
			} else {
				s.noteSays("a-0", "second")
				s.endTest(corev1.PodSucceeded)
				p.serves("/metrics", s.metric("release_healthy", "a", 1), s.metric("release_revision", "a", 2))
			}
			for _, request := range s.Audit(t) {
				if request.Code == http.StatusForbidden && request.Namespace == s.namespace {
					t.Errorf("the operator was denied: %s", request)
				}
			}
		})
	}
}
