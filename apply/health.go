package apply

import (
	"context"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// Health says why an object is not healthy.
type Health struct {
	manifest.ID

	Message string `json:"message"`
	// Failed is set where the object is past merely rolling out.
	Failed bool `json:"failed,omitempty"`
	// Down is set for a workload of which no replica is available.
	Down bool `json:"down,omitempty"`

	live *manifest.Object
}

// Unhealthy lists the inventory's objects that are not healthy now.
func (a *Applier) Unhealthy(ctx context.Context, inventory Inventory) ([]Health, error) {
	board := a.newBoard(ctx, inventory, nil)
	err := each(ctx, board.observers(ctx, func(*Health, manifest.ID) {}), func(o observer) error {
		_, _, err := o.read(ctx)
		return err
	})
	unhealthy := board.list()
	for i := range unhealthy {
		unhealthy[i].Message = a.Masker().Text(unhealthy[i].Message)
	}
	return unhealthy, a.masked(err)
}

// hasHealth tells the kinds that take time to work from those that are ready once they exist.
func hasHealth(kind schema.GroupKind) bool {
	return !kinds.BuiltIn(kind) || kind.Group == "apps" ||
		slices.Contains([]schema.GroupKind{kindJob, kindPod, kindClaim, kinds.CRD, kindAPIService}, kind)
}

// healthOf returns nil for a healthy object. It is kstatus, with the cases that kstatus lets through.
func (a *Applier) healthOf(ctx context.Context, entry Entry, live *manifest.Object) *Health {
	unhealthy := func(message string, failed bool) *Health {
		return &Health{ID: entry.ID, Message: message, Failed: failed, Down: down(entry, live), live: live}
	}
	switch kind := entry.GroupKind(); {
	case entry.Run != "" && (live == nil || live.GetDeletionTimestamp() != nil && condition(live, "Failed") == nil):
		return nil
	case live == nil:
		return unhealthy("it does not exist", false)
	case kind.Group == "apps" && live.Field("status", "observedGeneration") != live.GetGeneration():
		return unhealthy("its controller has not seen the latest change", false)
	case kind == kindDeployment && live.Field("spec", "paused") == true:
		return nil
	case kind == kindStatefulSet && live.Text("spec", "updateStrategy", "type") == "OnDelete":
		ready, _ := live.Field("status", "readyReplicas").(int64)
		if wanted, _ := live.Field("spec", "replicas").(int64); ready < wanted {
			return unhealthy(fmt.Sprintf("Ready: %d/%d", ready, wanted), false)
		}
		return nil
	case kind == kindPod && live.Text("status", "phase") == "Failed":
		return unhealthy("the pod failed", true)
	case kind == kindAPIService && condition(live, "Available") == nil:
		return unhealthy("it is not Available", false)
	case kind == kindClaim && live.Text("status", "phase") == "Pending" && a.bindsOnFirstUse(ctx, live):
		return nil
	}
	result, err := status.Compute(&live.Unstructured)
	switch {
	case err != nil:
		return unhealthy(err.Error(), false)
	case result.Status == status.CurrentStatus:
		return nil
	default:
		return unhealthy(result.Message, result.Status == status.FailedStatus)
	}
}

func down(entry Entry, live *manifest.Object) bool {
	if kind := entry.GroupKind(); kind != kindDeployment && kind != kindStatefulSet {
		return false
	}
	if live == nil {
		return true
	}
	available, _ := live.Field("status", "availableReplicas").(int64)
	return available == 0 && !stopped(live)
}

// bindsOnFirstUse reports a claim that stays Pending until a pod mounts it, which may be never.
func (a *Applier) bindsOnFirstUse(ctx context.Context, claim *manifest.Object) bool {
	class, err := a.Cluster.Typed.StorageV1().StorageClasses().Get(ctx, claim.Text("spec", "storageClassName"), metav1.GetOptions{})
	return err == nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}
