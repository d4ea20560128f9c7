package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// migrationManager writes to pods and claims, which stay the StatefulSet's and are no release's own.
const migrationManager = "topoform-migration"

func (a *Applier) patchClaim(ctx context.Context, namespace, name string, patch []byte, dryRun ...string) error {
	_, err := a.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).
		Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: migrationManager, DryRun: dryRun})
	return err
}

// prepareMigration readies claims and pods for the new StatefulSet. It also serves one that is created
// after an interrupted run has deleted the old.
func (a *Applier) prepareMigration(ctx context.Context, op operation) error {
	if op.migration != nil {
		for _, name := range slices.Sorted(maps.Keys(op.migration.claims)) {
			if err := a.patchClaim(ctx, op.Namespace, name, op.migration.claims[name]); err != nil {
				return fmt.Errorf("claim %s: %w", name, err)
			}
		}
	}
	return a.labelPods(ctx, op)
}

// labelPods returns once every pod of the set carries the labels that the new selector asks for. Other
// new pod labels come only with the rollout, which cannot start before the new set exists.
func (a *Applier) labelPods(ctx context.Context, op operation) error {
	set, err := manifest.As[appsv1.StatefulSet](op.request.object)
	if err != nil {
		return err
	}
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return err
	}
	wanted := map[string]*string{}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		wanted[requirement.Key()] = nil
		if value, found := set.Spec.Template.Labels[requirement.Key()]; found {
			wanted[requirement.Key()] = &value
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": wanted}})
	if err != nil {
		return err
	}

	resource, _ := a.API.Resource(kindPod.WithVersion("v1"))
	pods, err := a.listAll(ctx, scope{resource, op.Namespace}, metav1.ListOptions{LabelSelector: appsv1.StatefulSetPodNameLabel})
	if err != nil {
		return err
	}
	return each(ctx, pods, func(pod metav1.Object) error {
		if !isOrdinalOf(op.Name, pod.GetName()) || selector.Matches(labels.Set(pod.GetLabels())) {
			return nil
		}
		labelled, err := a.metadata(resource, op.Namespace).Patch(ctx, pod.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: migrationManager})
		if err == nil && !selector.Matches(labels.Set(labelled.Labels)) {
			return fmt.Errorf("pod %s did not keep the new selector's labels", pod.GetName())
		}
		return cluster.IgnoreNotFound(err)
	})
}

func isOrdinalOf(prefix, name string) bool {
	ordinal, found := strings.CutPrefix(name, prefix+"-")
	_, err := strconv.ParseUint(ordinal, 10, 32)
	return found && err == nil
}
