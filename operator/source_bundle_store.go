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
	// maxParts is the number of Secrets that builtin:operator grants permissions for, by name.
	maxParts = 16
	partSize = corev1.MaxSecretSize - 1<<10

	contentKey = "content"
	partsKey   = "parts"
	policyKey  = "terms"
)

// bundleStore keeps the active bundle in Secrets in the Lease's namespace. An interrupted write leaves parts of two
// bundles, which read detects by the digest.
type bundleStore struct {
	client              *cluster.Client
	namespace, operator string
}

func (s *bundleStore) partName(part int) string {
	return fmt.Sprintf("topoform.bundle.%s.%d", s.operator, part)
}

// write does nothing for a bundle that needs more than maxParts Secrets.
func (s *bundleStore) write(ctx context.Context, artifact *bundle.Artifact, policy string) error {
	parts := slices.Collect(slices.Chunk(artifact.Bytes(), partSize))
	if len(parts) > maxParts {
		return nil
	}
	for i, part := range parts {
		secret := corev1ac.Secret(s.partName(i), s.namespace).WithType("topoform.io/bundle").
			WithData(map[string][]byte{contentKey: part, partsKey: []byte(strconv.Itoa(len(parts))), policyKey: []byte(policy)})
		_, err := s.client.Typed.CoreV1().Secrets(s.namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if err != nil {
			return fmt.Errorf("storing the bundle for a restart: %w", err)
		}
	}
	return nil
}

// read returns the stored bundle only if it has this identity. An older bundle would undo what has been applied since.
func (s *bundleStore) read(ctx context.Context, identity bundleIdentity) (*bundle.Artifact, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var data []byte
	for part, parts := 0, 1; part < min(parts, maxParts); part++ {
		secret, err := s.client.Typed.CoreV1().Secrets(s.namespace).Get(ctx, s.partName(part), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if string(secret.Data[policyKey]) != identity.policy {
			return nil, errors.New("it was accepted with other keys, or for another environment")
		}
		parts, _ = strconv.Atoi(string(secret.Data[partsKey]))
		data = append(data, secret.Data[contentKey]...)
	}
	artifact, err := bundle.Parse(data)
	if err == nil && artifact.Digest() != identity.digest {
		return nil, errors.New("the stored bundle has a different digest")
	}
	return artifact, err
}
