package store

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Unchanged reports whether the record is still the one that was read. It fetches only metadata, so it costs the same
// for a release of any size.
func (s Store) Unchanged(ctx context.Context, read Snapshot) (bool, error) {
	secrets := s.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(s.Namespace)
	live, err := secrets.Get(ctx, RecordName(s.Name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return !read.Exists(), nil
	} else if err != nil {
		return false, fmt.Errorf("reading the record of release %s: %w", s.Name, err)
	}
	return read.Exists() && live.ResourceVersion == read.secret.ResourceVersion, nil
}

// Amend is [Store.Replace] for a caller that goes on from what it has stored.
func (s Store) Amend(ctx context.Context, read Snapshot, next Record) (Snapshot, error) {
	secret, err := s.write(ctx, read, next, "")
	return Snapshot{secret}, err
}
