package release

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render"
)

// A volume that outlives its release is of no use without the passwords that open it.

// anyClaimSurvives reports whether a volume claim may be the release's. A StatefulSet or an operator makes
// claims that no inventory lists, so any counts that is not another release's, and so does not knowing.
func (r *run) anyClaimSurvives(ctx context.Context, doomed manifest.Targets) bool {
	namespaces := sets.New(r.store.Namespace)
	for _, entry := range r.saved.Inventory {
		namespaces.Insert(entry.Namespace)
	}
	for namespace := range namespaces.Delete("") {
		list, err := r.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil || slices.ContainsFunc(list.Items, func(claim corev1.PersistentVolumeClaim) bool {
			release, labelled := claim.Labels[apply.ReleaseLabel]
			stays := release == r.store.Name && !doomed.Matches(manifest.ID{Kind: "PersistentVolumeClaim", Name: claim.Name})
			return claim.DeletionTimestamp == nil && (!labelled || stays)
		}) {
			return true
		}
	}
	return false
}

// rotatedSecrets lists the Secrets that the chart looks up, if someone may have changed a password in them by
// hand. They are then its only copy.
func (r *run) rotatedSecrets(ctx context.Context, generated render.Generated) []manifest.ID {
	secrets := slices.DeleteFunc(r.lookedUpIDs(r.saved.Inputs.Lookups), func(id manifest.ID) bool { return id.Kind != "Secret" || id.Name == "" })
	live, lookups := render.Rendered{Generated: generated, Namespace: r.store.Namespace}, r.newLookupCache()
	for _, id := range secrets {
		content, err := lookups.read(ctx, "v1", id.Kind, id.Namespace, id.Name)
		if err != nil {
			return secrets
		}
		live.Objects = append(live.Objects, manifest.New(content))
	}
	if live.Edited() {
		return secrets
	}
	return nil
}
