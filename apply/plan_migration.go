package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/topoform/topoform/manifest"
)

var errClaimCannotFollow = errors.New("cannot follow its template")

// migration replaces a StatefulSet under its running pods: they get the new selector's labels, their
// claims grow, the old set is deleted without them, and the new one adopts them.
type migration struct {
	// claims holds a merge patch for each claim, by name.
	claims map[string][]byte
}

// planMigration names the immutable fields that have changed, which the apiserver does not, and returns a
// migration if one covers them all.
func (p planner) planMigration(ctx context.Context, from, to *manifest.Object) (*migration, []string, error) {
	live, err := manifest.As[appsv1.StatefulSet](from)
	if err != nil {
		return nil, nil, err
	}
	want, err := manifest.As[appsv1.StatefulSet](to)
	if err != nil {
		return nil, nil, err
	}
	migratable, other := changedImmutables(live.Spec, want.Spec)
	if len(other) > 0 {
		return nil, other, nil
	}
	if len(migratable) == 0 {
		return nil, []string{"spec"}, nil
	}

	claims, err := p.claims(ctx, live.Namespace)
	if err != nil {
		return nil, nil, err
	}
	patches := map[string][]byte{}
	for _, template := range want.Spec.VolumeClaimTemplates {
		for _, claim := range claims {
			patch := claimPatch(claim, template)
			if !isOrdinalOf(template.Name+"-"+live.Name, claim.Name) || patch == nil {
				continue
			}
			// Admission knows whether the storage class can expand.
			if err := p.applier.patchClaim(ctx, live.Namespace, claim.Name, patch, metav1.DryRunAll); err != nil {
				return nil, nil, fmt.Errorf("spec.volumeClaimTemplates: claim %s %w: %w", claim.Name, errClaimCannotFollow, err)
			}
			patches[claim.Name] = patch
		}
	}
	return &migration{claims: patches}, migratable, nil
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
