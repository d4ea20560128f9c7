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

// A volume may outlive its release. Its data, such as a database, is then usable only with the release's passwords, so
// a delete keeps those for as long as a claim survives.

// anyClaimSurvives reports whether a PersistentVolumeClaim that may belong to the release will outlive it. StatefulSets
// and operators create claims that no inventory lists, so every claim counts unless it is labelled as another
// release's. If the claims cannot be listed, it assumes that one survives.
func (r *run) anyClaimSurvives(ctx context.Context, allowDelete manifest.Targets) bool {
	survives := func(claim corev1.PersistentVolumeClaim) bool {
		release, labelled := claim.Labels[apply.ReleaseLabel]
		isKept := release == r.store.Name && !allowDelete.Matches(manifest.ID{Kind: "PersistentVolumeClaim", Name: claim.Name})
		return claim.DeletionTimestamp == nil && (!labelled || isKept)
	}
	namespaces := sets.New(r.store.Namespace)
	for _, entry := range r.saved.Inventory {
		namespaces.Insert(entry.Namespace)
	}
	for namespace := range namespaces.Delete("") {
		list, err := r.Cluster.Typed.CoreV1().PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
		if err != nil || slices.ContainsFunc(list.Items, survives) {
			return true
		}
	}
	return false
}

// rotatedSecrets lists the Secrets that the chart looks up, if someone may have changed a password in them by hand.
// Those Secrets then hold the only copy of the new password.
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
