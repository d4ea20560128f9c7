package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/release"
)

const (
	stateFormat = 1
	stateKey    = "state.json"
	// fieldManager owns what the operator writes about itself. Each release has a manager of its own.
	fieldManager = "topoform-operator"
)

// state is what a leader stores for the next leader. It is stored as JSON, so the keys and their meanings must not
// change.
type state struct {
	Format   int          `json:"format"`
	Topology heldTopology `json:"shape,omitzero"`
	// Releases has each release that this operator has run and that still exists, in the file or not.
	Releases map[releaseKey]rollout `json:"releases"`
	Status   status                 `json:"status"`

	// ClusterOperator and Backups come from the last release file that loaded, for a leader whose file does not load.
	ClusterOperator string                        `json:"clusterOperator,omitempty"`
	Backups         map[releaseKey]release.Backup `json:"backups,omitempty"`

	// The rest is for [ReadStatus]. LastRequest is the last reconcile request that was carried out.
	Bundle      string            `json:"bundle,omitempty"`
	NextBundle  string            `json:"nextBundle,omitempty"`
	InputsError string            `json:"inputsError,omitempty"`
	Failures    map[string]string `json:"failures,omitempty"`
	LastRequest string            `json:"answered,omitempty"`
	// Suspended has the resourceVersion of each suspended record that its worker has seen, for [AwaitSuspension].
	Suspended map[releaseKey]string `json:"suspended,omitempty"`
}

// rollout is the last revision of a release that was seen healthy, if any was.
type rollout struct {
	Revision int `json:"revision,omitempty"`
	// Inputs is the digest of the revision's chart and values. A weak password could be guessed from its digest, which
	// is why the state is in a Secret.
	Inputs string `json:"inputs,omitempty"`
	// Inherited is set in place of Revision if the ClusterOperator showed that an earlier operator had rolled out.
	Inherited bool `json:"inherited,omitempty"`
	// Orphaned is set once the release has left the release file.
	Orphaned bool `json:"orphaned,omitempty"`
}

// stateStore reads and writes the state, in a Secret in the Lease's namespace.
type stateStore struct {
	client          *cluster.Client
	namespace, name string
	stored          []byte
}

func newStateStore(client *cluster.Client, namespace, operator string) *stateStore {
	return &stateStore{client: client, namespace: namespace, name: "topoform.operator." + operator}
}

func (s *stateStore) read(ctx context.Context) (*state, error) {
	secret, err := s.client.Typed.CoreV1().Secrets(s.namespace).Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &state{Format: stateFormat, Releases: map[releaseKey]rollout{}}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the operator's state: %w", err)
	}
	s.stored = secret.Data[stateKey]
	decoded, err := decodeState(s.stored)
	if err != nil {
		return nil, fmt.Errorf("the operator's state, in Secret %s/%s: %w", s.namespace, s.name, err)
	}
	return decoded, nil
}

func decodeState(data []byte) (*state, error) {
	decoded := &state{}
	if err := json.Unmarshal(data, decoded); err != nil {
		return nil, fmt.Errorf("%w; delete it to start afresh, which touches no release", err)
	}
	if decoded.Format != stateFormat {
		return nil, fmt.Errorf("it has format %d and this topoform knows %d; run a newer one, or delete it, which touches no release",
			decoded.Format, stateFormat)
	}
	if decoded.Releases == nil {
		decoded.Releases = map[releaseKey]rollout{}
	}
	return decoded, nil
}

// write sends no request if nothing has changed.
func (s *stateStore) write(ctx context.Context, current *state) error {
	data, err := json.Marshal(current)
	if err != nil || bytes.Equal(data, s.stored) {
		return err
	}
	secret := corev1ac.Secret(s.name, s.namespace).WithType("topoform.io/operator").WithData(map[string][]byte{stateKey: data})
	_, err = s.client.Typed.CoreV1().Secrets(s.namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	if err != nil {
		return fmt.Errorf("storing the operator's state: %w", err)
	}
	s.stored = data
	return nil
}
