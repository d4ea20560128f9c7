package release

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// leftByFormat1 returns the release of testdata/format-1/shop, as the last topoform of that format left it.
// Each file there lists the commands that made it.
//
// The record's hashes cover the namespace, so all these tests use the same one, and none is parallel.
func leftByFormat1(t *testing.T, name string) *fixture {
	f := fixtureOn(t, testcluster.Shared(t))
	f.spec.Namespace, f.spec.Chart = "format-1", "testdata/format-1/shop/chart"
	_, err := f.cluster.Client.Typed.CoreV1().Namespaces().
		Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.spec.Namespace}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		f.must(err)
	}
	t.Cleanup(f.emptyNamespace)

	var left struct {
		Objects []*unstructured.Unstructured
		// Unpacked holds the record and the revisions, by the name of their Secret.
		Unpacked map[string]json.RawMessage
	}
	f.must(json.Unmarshal(storedFile(t, "shop/"+name+".json"), &left))
	// The certificates must not grow old.
	f.advance(time.Until(left.Objects[0].GetCreationTimestamp().Add(time.Hour)))
	var uids []string
	for _, object := range left.Objects {
		uids = append(uids, string(object.GetUID()), string(f.recreate(object)))
	}
	for secret, content := range left.Unpacked {
		key := "content"
		if secret == RecordName(f.spec.Name) {
			key = "record"
		}
		data, err := gzipJSON(json.RawMessage(strings.NewReplacer(uids...).Replace(string(content))))
		f.must(err)
		patch, err := json.Marshal(map[string]any{"data": map[string][]byte{key: data}})
		f.must(err)
		_, err = f.resource("secrets").Patch(t.Context(), secret, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "topoform"})
		f.must(err)
	}
	equal(f, "the planted format", f.record().Format, 1)
	return f
}

func (f *fixture) resource(plural string) dynamic.ResourceInterface {
	return f.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(plural)).Namespace(f.spec.Namespace)
}

// recreate makes an object with the field managers that it had, and returns its new UID.
func (f *fixture) recreate(object *unstructured.Unstructured) types.UID {
	client := f.resource(strings.ToLower(object.GetKind()) + "s")
	created, err := client.Create(f.Context(), object, metav1.CreateOptions{})
	f.must(err)
	created.SetManagedFields(object.GetManagedFields())
	_, err = client.Update(f.Context(), created, metav1.UpdateOptions{})
	f.must(err)
	return created.GetUID()
}

func (f *fixture) emptyNamespace() {
	ctx, claims := context.WithoutCancel(f.Context()), f.resource("persistentvolumeclaims")
	f.must(f.resource("secrets").DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	// No controller runs that would lift the claim's protection.
	_, err := claims.Patch(ctx, "data", types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	f.must(err)
	f.must(claims.Delete(ctx, "data", metav1.DeleteOptions{}))
}

func (f *fixture) record() record {
	f.Helper()
	read, err := readRecord(f.Context(), f.runner.store(f.spec.Namespace, f.spec.Name))
	f.must(err)
	return read.record
}

// secretData returns what the chart's Secrets hold, by name/key.
func (f *fixture) secretData() map[string]string {
	f.Helper()
	list, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).List(f.Context(), metav1.ListOptions{FieldSelector: "type=Opaque"})
	f.must(err)
	data := map[string]string{}
	for _, secret := range list.Items {
		for key, value := range secret.Data {
			data[secret.Name+"/"+key] = string(value)
		}
	}
	return data
}

func (f *fixture) wantSecretData(after string, want map[string]string) {
	f.Helper()
	if len(want) == 0 {
		f.Fatal("there are no Secrets to compare")
	}
	if diff := cmp.Diff(want, f.secretData()); diff != "" {
		f.Errorf("Secrets after %s (-want +got):\n%s", after, diff)
	}
}

// loseSecrets leaves only the record to supply the values.
func (f *fixture) loseSecrets() {
	f.Helper()
	f.must(f.resource("secrets").DeleteCollection(f.Context(), metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "type=Opaque"}))
}

// secretDataLeftBy is [fixture.secretData] for a file of testdata/format-1/shop.
func (f *fixture) secretDataLeftBy(name string) map[string]string {
	var left struct{ Objects []corev1.Secret }
	f.must(json.Unmarshal(storedFile(f.T, "shop/"+name+".json"), &left))
	data := map[string]string{}
	for _, secret := range left.Objects {
		for key, value := range secret.Data {
			if secret.Type == corev1.SecretTypeOpaque {
				data[secret.Name+"/"+key] = string(value)
			}
		}
	}
	return data
}
