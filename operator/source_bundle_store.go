package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/feature/bundle"
)

const (
	// maxParts is as many Secrets as builtin:operator grants by name.
	maxParts = 16
	partSize = corev1.MaxSecretSize - 1<<10

	contentKey = "content"
	partsKey   = "parts"
	termsKey   = "terms"
)

// bundleStore keeps the bundle in force in Secrets beside the Lease. A write that is cut short leaves none, which its
// digest shows.
type bundleStore struct {
	client              *cluster.Client
	namespace, operator string
}

func (s *bundleStore) partName(part int) string {
	return fmt.Sprintf("topoform.bundle.%s.%d", s.operator, part)
}

// write keeps nothing of a bundle that is too large.
func (s *bundleStore) write(ctx context.Context, artifact *bundle.Artifact, terms string) error {
	parts := slices.Collect(slices.Chunk(artifact.Bytes(), partSize))
	if len(parts) > maxParts {
		return nil
	}
	for i, part := range parts {
		secret := corev1ac.Secret(s.partName(i), s.namespace).WithType("topoform.io/bundle").
			WithData(map[string][]byte{contentKey: part, partsKey: []byte(strconv.Itoa(len(parts))), termsKey: []byte(terms)})
		_, err := s.client.Typed.CoreV1().Secrets(s.namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if err != nil {
			return fmt.Errorf("keeping it for a restart: %w", err)
		}
	}
	return nil
}

// read returns the bundle only if it has this digest, and has passed on these terms. An older one would undo what has
// been applied since.
func (s *bundleStore) read(ctx context.Context, wanted admission) (*bundle.Artifact, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var data []byte
	for part, parts := 0, 1; part < min(parts, maxParts); part++ {
		secret, err := s.client.Typed.CoreV1().Secrets(s.namespace).Get(ctx, s.partName(part), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if string(secret.Data[termsKey]) != wanted.terms {
			return nil, errors.New("it was accepted with other keys, or for another environment")
		}
		parts, _ = strconv.Atoi(string(secret.Data[partsKey]))
		data = append(data, secret.Data[contentKey]...)
	}
	artifact, err := bundle.Parse(data)
	if err == nil && artifact.Digest() != wanted.digest {
		return nil, errors.New("another one is stored")
	}
	return artifact, err
}
