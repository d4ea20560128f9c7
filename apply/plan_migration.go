package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/topoform/topoform/internal/inspect/immutable"
	"github.com/topoform/topoform/manifest"
)

var errClaimPatchRejected = errors.New("cannot follow its template")

// migration replaces a StatefulSet while its pods keep running. The pods get the new selector's labels, their claims
// are expanded, the old StatefulSet is deleted with its pods orphaned, and the new StatefulSet adopts them.
type migration struct {
	// claims holds a merge patch for each claim, by name.
	claims map[string][]byte
}

// planMigration lists the immutable fields that have changed, which the apiserver's error does not name. It also
// returns a migration if a migration can handle all of them.
func (p planner) planMigration(ctx context.Context, from, to *manifest.Object) (*migration, []string, error) {
	live, err := manifest.As[appsv1.StatefulSet](from)
	if err != nil {
		return nil, nil, err
	}
	want, err := manifest.As[appsv1.StatefulSet](to)
	if err != nil {
		return nil, nil, err
	}
	migratable, other := immutable.StatefulSet(live.Spec, want.Spec)
	if len(other) > 0 {
		return nil, other, nil
	}
	if len(migratable) == 0 {
		return nil, []string{"spec"}, nil
	}

	claims, err := p.listClaims(ctx, live.Namespace)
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
			// The dry run shows whether the storage class allows expansion.
			if err := p.applier.patchClaim(ctx, live.Namespace, claim.Name, patch, metav1.DryRunAll); err != nil {
				return nil, nil, fmt.Errorf("spec.volumeClaimTemplates: claim %s %w: %w", claim.Name, errClaimPatchRejected, err)
			}
			patches[claim.Name] = patch
		}
	}
	return &migration{claims: patches}, migratable, nil
}

// claimPatch returns a merge patch that gives a claim its template's labels and size, or nil if it already has them.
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
