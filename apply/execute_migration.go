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

// migrationManager is the field manager for writes to a StatefulSet's pods and claims. It differs from the release's
// manager because those objects belong to the StatefulSet, not to the release.
const migrationManager = "topoform-migration"

func (a *Applier) patchClaim(ctx context.Context, namespace, name string, patch []byte, dryRun ...string) error {
	_, err := a.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).
		Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: migrationManager, DryRun: dryRun})
	return err
}

// prepareMigration patches the claims and labels the pods for the new StatefulSet. It also runs when an interrupted run
// has already deleted the old StatefulSet, in which case only the pods are labelled.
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

// labelPods gives every pod of the StatefulSet the labels that the new selector requires, so that the new StatefulSet
// adopts the pods. Other new labels of the pod template arrive later, with the rollout.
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
	return forEach(ctx, pods, func(pod metav1.Object) error {
		if !isOrdinalOf(op.Name, pod.GetName()) || selector.Matches(labels.Set(pod.GetLabels())) {
			return nil
		}
		labelled, err := a.metadataClient(resource, op.Namespace).Patch(ctx, pod.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: migrationManager})
		if err == nil && !selector.Matches(labels.Set(labelled.Labels)) {
			return fmt.Errorf("pod %s did not keep the new selector's labels", pod.GetName())
		}
		return cluster.IgnoreNotFound(err)
	})
}

// isOrdinalOf reports whether name is prefix followed by an ordinal, as in web-0.
func isOrdinalOf(prefix, name string) bool {
	ordinal, found := strings.CutPrefix(name, prefix+"-")
	_, err := strconv.ParseUint(ordinal, 10, 32)
	return found && err == nil
}
