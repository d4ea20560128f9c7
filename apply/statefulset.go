package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/manifest"
)

// migration replaces a StatefulSet under its running pods: they get the new selector's labels, their
// claims grow, the old set is deleted without them, and the new one adopts them.
type migration struct {
	// claims holds a merge patch for each claim, by name.
	claims map[string][]byte
}

// planMigration names the immutable fields that have changed, which the apiserver does not, and sets
// s.migration if a migration covers them all.
func (p *planner) planMigration(ctx context.Context, s *step) ([]string, error) {
	live, err := manifest.As[appsv1.StatefulSet](s.live)
	if err != nil {
		return nil, err
	}
	want, err := manifest.As[appsv1.StatefulSet](s.object)
	if err != nil {
		return nil, err
	}
	migratable, other := changedImmutables(live.Spec, want.Spec)
	if len(other) > 0 {
		return other, nil
	}
	if len(migratable) == 0 {
		return []string{"spec"}, nil
	}

	claims, err := p.claims(ctx, s.Namespace)
	if err != nil {
		return nil, err
	}
	patches := map[string][]byte{}
	for _, template := range want.Spec.VolumeClaimTemplates {
		for _, claim := range claims {
			patch := claimPatch(claim, template)
			if !isOrdinalOf(template.Name+"-"+s.Name, claim.Name) || patch == nil {
				continue
			}
			// Admission knows whether the storage class can expand.
			if err := p.patchClaim(ctx, s.Namespace, claim.Name, patch, metav1.DryRunAll); err != nil {
				return nil, fmt.Errorf("spec.volumeClaimTemplates: claim %s cannot follow its template: %w", claim.Name, err)
			}
			patches[claim.Name] = patch
		}
	}
	s.migration = &migration{claims: patches}
	return migratable, nil
}

func changedImmutables(live, want appsv1.StatefulSetSpec) (migratable, other []string) {
	note := func(list *[]string, field string, a, b any) {
		if !equality.Semantic.DeepEqual(a, b) {
			*list = append(*list, "spec."+field)
		}
	}
	note(&migratable, "selector", live.Selector, want.Selector)
	note(&other, "serviceName", live.ServiceName, want.ServiceName)
	note(&other, "podManagementPolicy", live.PodManagementPolicy, cmp.Or(want.PodManagementPolicy, appsv1.OrderedReadyPodManagement))
	note(&other, "volumeClaimTemplates", len(live.VolumeClaimTemplates), len(want.VolumeClaimTemplates))
	for i := range min(len(live.VolumeClaimTemplates), len(want.VolumeClaimTemplates)) {
		from, to := live.VolumeClaimTemplates[i], want.VolumeClaimTemplates[i]
		field := fmt.Sprintf("volumeClaimTemplates[%d].", i)
		note(&other, field+"metadata.name", from.Name, to.Name)
		note(&migratable, field+"metadata.labels", from.Labels, to.Labels)
		note(&migratable, field+"metadata.annotations", from.Annotations, to.Annotations)

		size := &migratable
		if to.Spec.Resources.Requests.Storage().Cmp(*from.Spec.Resources.Requests.Storage()) < 0 {
			size = &other
		}
		note(size, field+"spec.resources.requests.storage", from.Spec.Resources.Requests, to.Spec.Resources.Requests)
		to.Spec.Resources.Requests = from.Spec.Resources.Requests
		to.Spec.VolumeMode = cmp.Or(to.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
		note(&other, field+"spec", from.Spec, to.Spec)
	}
	return migratable, other
}

// claimPatch gives a claim its template's labels and size, or is nil if it has them.
func claimPatch(claim, template corev1.PersistentVolumeClaim) []byte {
	patch := map[string]any{}
	if !labels.SelectorFromSet(template.Labels).Matches(labels.Set(claim.Labels)) {
		patch["metadata"] = map[string]any{"labels": template.Labels}
	}
	if template.Spec.Resources.Requests.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) > 0 {
		patch["spec"] = map[string]any{"resources": corev1.VolumeResourceRequirements{Requests: template.Spec.Resources.Requests}}
	}
	if len(patch) == 0 {
		return nil
	}
	encoded, _ := json.Marshal(patch)
	return encoded
}

// migrationManager writes to pods and claims, which stay the StatefulSet's and are no release's own.
const migrationManager = "topoform-migration"

func (a *Applier) patchClaim(ctx context.Context, namespace, name string, patch []byte, dryRun ...string) error {
	_, err := a.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).
		Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: migrationManager, DryRun: dryRun})
	return err
}

// prepareMigration readies claims and pods for the new StatefulSet. It also serves one that is created
// after an interrupted run has deleted the old.
func (a *Applier) prepareMigration(ctx context.Context, s *step) error {
	if s.migration != nil {
		for _, name := range slices.Sorted(maps.Keys(s.migration.claims)) {
			if err := a.patchClaim(ctx, s.Namespace, name, s.migration.claims[name]); err != nil {
				return fmt.Errorf("claim %s: %w", name, err)
			}
		}
	}
	return a.labelPods(ctx, s)
}

// labelPods returns once every pod of the set carries the labels that the new selector asks for. Other
// new pod labels come only with the rollout, which cannot start before the new set exists.
func (a *Applier) labelPods(ctx context.Context, s *step) error {
	set, err := manifest.As[appsv1.StatefulSet](s.object)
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

	client := a.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(s.Namespace)
	pods, err := client.List(ctx, metav1.ListOptions{LabelSelector: appsv1.StatefulSetPodNameLabel})
	if err != nil {
		return err
	}
	return each(ctx, pods.Items, func(pod metav1.PartialObjectMetadata) error {
		if !isOrdinalOf(s.Name, pod.Name) || selector.Matches(labels.Set(pod.Labels)) {
			return nil
		}
		labelled, err := client.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: migrationManager})
		if err == nil && !selector.Matches(labels.Set(labelled.Labels)) {
			return fmt.Errorf("pod %s did not keep the new selector's labels", pod.Name)
		}
		return cluster.IgnoreNotFound(err)
	})
}

func isOrdinalOf(prefix, name string) bool {
	ordinal, found := strings.CutPrefix(name, prefix+"-")
	_, err := strconv.ParseUint(ordinal, 10, 32)
	return found && err == nil
}
