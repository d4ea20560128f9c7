package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/cluster"
)

const (
	// partSize keeps each part of a revision within a Secret's limit.
	partSize = 1000 << 10

	revisionType corev1.SecretType = "topoform.io/revision"

	contentKey = "content"
	partsKey   = "parts"
	// revisionLabel holds the release's name, and numberLabel the revision that a part belongs to.
	revisionLabel = "topoform.io/revision-of"
	numberLabel   = "topoform.io/revision"
)

func (s Store) partName(number, part int) string {
	return fmt.Sprintf("topoform-revision.%s.%d.%d", s.Name, number, part)
}

// PutRevision stores a revision's content in as many Secrets as it takes.
func (s Store) PutRevision(ctx context.Context, number int, data []byte) error {
	parts := slices.Collect(slices.Chunk(data, partSize))
	for i, part := range parts {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   s.partName(number, i),
				Labels: map[string]string{revisionLabel: s.Name, numberLabel: strconv.Itoa(number)},
			},
			Type: revisionType,
			Data: map[string][]byte{contentKey: part, partsKey: []byte(strconv.Itoa(len(parts)))},
		}
		_, err := s.secrets().Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			_, err = s.secrets().Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
		}
		if err != nil {
			return fmt.Errorf("storing revision %d: %w", number, err)
		}
	}
	return nil
}

// GetRevision returns what PutRevision was given.
func (s Store) GetRevision(ctx context.Context, number int) ([]byte, error) {
	var data []byte
	for part, parts := 0, 1; part < parts; part++ {
		secret, err := s.secrets().Get(ctx, s.partName(number, part), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if parts, err = strconv.Atoi(string(secret.Data[partsKey])); err != nil {
			return nil, err
		}
		data = append(data, secret.Data[contentKey]...)
	}
	return data, nil
}

// DeleteRevision counts the parts first and deletes from the last, so that an interruption strands none.
func (s Store) DeleteRevision(ctx context.Context, number int) error {
	secrets := s.Cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(s.Namespace)
	parts := 0
	for ; ; parts++ {
		_, err := secrets.Get(ctx, s.partName(number, parts), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			break
		} else if err != nil {
			return err
		}
	}
	for part := parts - 1; part >= 0; part-- {
		if err := secrets.Delete(ctx, s.partName(number, part), metav1.DeleteOptions{}); cluster.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
