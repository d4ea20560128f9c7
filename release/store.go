package release

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// SuspendedLabel is "true" on the record of a suspended release, for a watch of metadata to see.
const SuspendedLabel = "topoform.io/suspended"

const (
	// recordLabel and revisionLabel hold the release's name.
	recordLabel   = "topoform.io/record"
	revisionLabel = "topoform.io/revision-of"

	recordType   corev1.SecretType = "topoform.io/release"
	revisionType corev1.SecretType = "topoform.io/revision"

	recordKey = "record"
	// storeManager writes records. It is not the release's manager, which marks what may be pruned.
	storeManager = "topoform"
)

// ErrNotFound says that a namespace has no release of that name.
var ErrNotFound = errors.New("not found")

// store is where one release's record and revisions are kept: Secrets in its namespace.
type store struct {
	secrets         corev1client.SecretInterface
	namespace, name string
}

func (r *Runner) store(namespace, name string) store {
	return store{secrets: r.Cluster.Typed.CoreV1().Secrets(namespace), namespace: namespace, name: name}
}

// RecordName names the Secret that holds a release's record.
func RecordName(release string) string {
	return "topoform-release." + release
}

// saved is a record as it was read.
type saved struct {
	*record
	// secret is nil for a release that has none yet.
	secret *corev1.Secret
}

func (s saved) locked() bool {
	return s.secret != nil && s.secret.Annotations[holderAnnotation] != ""
}

func (s store) read(ctx context.Context) (saved, error) {
	secret, err := s.secrets.Get(ctx, RecordName(s.name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return saved{record: &record{Format: recordFormat}}, nil
	} else if err != nil {
		return saved{}, fmt.Errorf("reading the record of release %s: %w", s.name, err)
	}
	return openSecret(secret)
}

func openSecret(secret *corev1.Secret) (saved, error) {
	decoded, err := decodeRecord(secret.Data[recordKey])
	if err != nil {
		return saved{}, fmt.Errorf("the release record in Secret %s/%s cannot be read: %w", secret.Namespace, secret.Name, err)
	}
	return saved{record: decoded, secret: secret}, nil
}

func (s store) notFound() error {
	return fmt.Errorf("release %s: %w in namespace %s; topoform status --all-namespaces lists them all", s.name, ErrNotFound, s.namespace)
}

func (s store) encode(r *record) ([]byte, error) {
	data, err := pack(r)
	if err == nil && len(data) > corev1.MaxSecretSize {
		return nil, fmt.Errorf("the record of release %s, with %d objects, does not fit in a Secret: split the release", s.name, len(r.Inventory))
	}
	return data, err
}
