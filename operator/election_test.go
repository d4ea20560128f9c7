package operator_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyTheLeaderWrites(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	leases := s.Client.Typed.CoordinationV1().Leases(s.namespace)
	first := s.start("first")
	s.reports("Available Upgradeable")
	second := s.start("second")
	second.serves("/readyz")
	second.logs("Attempting to acquire")
	second.serves("/metrics", "topoform_leader 0")
	s.scribble("a-0")
	s.noteSays("a-0", "first")
	if writes := s.writesBy("second", 0); len(writes) > 0 {
		t.Errorf("the standby wrote %v", writes)
	}
	if got := *must(leases.Get(t.Context(), "topoform", metav1.GetOptions{})).Spec.LeaseDurationSeconds; got != 137 {
		t.Errorf("the Lease lasts %d s", got)
	}

	// client-go alone would make no second attempt, and take the Lease at its next poll.
	first.terminate()
	second.serves("/metrics", "topoform_leader 1")
	if attempts := strings.Count(second.log(), "Attempting to acquire"); attempts < 2 {
		t.Errorf("the standby did not act on its watch: %d attempts", attempts)
	}
	s.scribble("a-0")
	s.noteSays("a-0", "first")

	must(leases.Patch(t.Context(), "topoform", types.MergePatchType, []byte(`{"spec":{"holderIdentity":"usurper"}}`), metav1.PatchOptions{}))
	second.exits(2)
	second.logs("the Lease was lost")
	if got := *must(leases.Get(t.Context(), "topoform", metav1.GetOptions{})).Spec.HolderIdentity; got != "usurper" {
		t.Errorf("the Lease is now held by %q", got)
	}
}

func TestRefusesToStartWhereItCouldNeverLead(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	for want, p := range map[string]*process{
		`namespaces "nowhere" not found`: s.start("op", "-n", "nowhere"),
		`cannot get resource "leases"`:   s.startAs(s.User(t, "nobody"), "run", "-c", "topoform.yaml"),
		"reading the release file":       s.start("op", "-c", "missing.yaml"),
	} {
		p.exits(2)
		p.logs(want)
	}
}

func TestNeedsNoRightOutsideItsNamespace(t *testing.T) {
	s := sharedSite(t, map[string]string{"topoform.yaml": oneRelease})
	s.install("--set-file", `files.notes/Chart\.yaml=notes/Chart.yaml,files.notes/values\.yaml=notes/values.yaml`,
		"--set-file", `files.notes/templates/all\.yaml=notes/templates/all.yaml`)()
	s.reports("Available Upgradeable")
	s.scribble("a-0")
	s.noteSays("a-0", "first")
	if _, err := s.Client.Typed.RbacV1().ClusterRoles().Get(t.Context(), "topoform:"+s.namespace+":topoform", metav1.GetOptions{}); err == nil {
		t.Error("it has a ClusterRole")
	}
}
