package release

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The files of testdata/format-1 are as users have them stored. They never change.
func storedFile(t *testing.T, name string) json.RawMessage {
	data, err := os.ReadFile("testdata/format-1/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (f *fixture) plant(name, key string, stored json.RawMessage) {
	data, err := gzipJSON(json.RawMessage(strings.ReplaceAll(string(stored), "NAMESPACE", f.spec.Namespace)))
	f.must(err)
	_, err = f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Create(f.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{key: data, "parts": []byte("1")},
	}, metav1.CreateOptions{})
	f.must(err)
}

func TestFormat1OpensWhole(t *testing.T) {
	for name, into := range map[string]any{"record.json": &record{}, "revision.json": &revisionContent{}} {
		var want, got any
		stored := storedFile(t, name)
		err := errors.Join(json.Unmarshal(stored, into), json.Unmarshal(stored, &want))
		again, _ := json.Marshal(into)
		if err := errors.Join(err, json.Unmarshal(again, &got)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-stored +read):\n%s", name, diff)
		}
	}
}

func TestFormat1RollsBackAndKeepsItsPassword(t *testing.T) {
	f := newFixture(t, settings, login(randomPassword))
	f.plant("topoform-release.app", "record", storedFile(t, "record.json"))
	f.plant("topoform-revision.app.1.0", "content", storedFile(t, "revision.json"))
	_, err := f.rollback(1)
	f.must(err)
	equal(f, "value", f.configMap("settings").Data["value"], "a")

	// With no live Secret to learn it from, only the record can supply the password.
	f.must(f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).Delete(t.Context(), "login", metav1.DeleteOptions{}))
	f.apply("value=c")
	equal(f, "password", f.password(), "wD2QKsgixEbliZEGyw4c")
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := newFixture(t, settings)
	f.plant("topoform-release.app", "record", json.RawMessage(`{"format": 3, "inventory": "reshaped"}`))
	writes := f.writes(func() {
		_, err := f.try()
		f.wantError(err, "format 3", "upgrade topoform")
	})
	equal(f, "writes", len(writes), 0)
}
