package release

import (
	"bytes"
	"context"
	"encoding/base64"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// A volume that outlives its release is of no use without the passwords that open it.

// claimsSurvive reports whether a volume claim may be the release's. A StatefulSet or an operator makes
// claims that no inventory lists, so any counts that is not another release's, and so does not knowing.
func (r *run) claimsSurvive(ctx context.Context, doomed manifest.Targets) bool {
	namespaces := sets.New(r.store.namespace)
	for _, entry := range r.saved.Inventory {
		namespaces.Insert(entry.Namespace)
	}
	claims := r.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"))
	for namespace := range namespaces.Delete("") {
		list, err := claims.Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err != nil || slices.ContainsFunc(list.Items, func(claim metav1.PartialObjectMetadata) bool {
			release, labelled := claim.Labels[apply.ReleaseLabel]
			stays := release == r.store.name && !doomed.Matches(manifest.ID{Kind: "PersistentVolumeClaim", Name: claim.Name})
			return claim.DeletionTimestamp == nil && (!labelled || stays)
		}) {
			return true
		}
	}
	return false
}

// rotatedSecrets lists the Secrets that the chart looks up, if a generated value is in none of them.
// Someone may then have changed a password by hand, and the Secret is its only copy.
func (r *run) rotatedSecrets(ctx context.Context) []manifest.ID {
	secrets := slices.DeleteFunc(r.lookedUp(r.saved.Inputs.Lookups), func(id manifest.ID) bool { return id.Kind != "Secret" || id.Name == "" })
	var live []byte
	for _, id := range secrets {
		if secret, err := r.Cluster.Typed.CoreV1().Secrets(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{}); err == nil {
			for _, value := range secret.Data {
				live = base64.StdEncoding.AppendEncode(append(live, value...), value) // As a template may have drawn it.
			}
		}
	}
	if slices.ContainsFunc(r.saved.Generated.Secrets(), func(value string) bool { return !bytes.Contains(live, []byte(value)) }) {
		return secrets
	}
	return nil
}
