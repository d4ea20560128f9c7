package release

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// installWithHelm leaves what Helm leaves: a record of revision 4, a Secret and three ConfigMaps.
func (f *fixture) installWithHelm() {
	core, namespace := f.cluster.Client.Typed.CoreV1(), f.spec.Namespace
	options := metav1.CreateOptions{FieldManager: "helm"}
	owned := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "Helm"},
			Annotations: map[string]string{"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": namespace},
		}
	}
	const renderedAt = "1577836797" // Three seconds before the revision's timestamp.
	for name, value := range map[string]string{"settings": "a", "retired": "a", "time": renderedAt} {
		_, err := core.ConfigMaps(namespace).Create(f.Context(), &corev1.ConfigMap{ObjectMeta: owned(name), Data: map[string]string{"value": value}}, options)
		f.must(err)
	}
	stored, err := gzipJSON(map[string]any{
		"name": "app", "namespace": namespace, "version": 4,
		"info":   map[string]any{"status": "deployed", "last_deployed": "2020-01-01T00:00:00Z"},
		"chart":  map[string]any{"metadata": map[string]any{"name": "sample", "version": "1.0.0"}},
		"config": map[string]any{"value": "a", "db": map[string]any{"token": "never-printed"}},
		"manifest": strings.Join([]string{configMap("settings", "a"), configMap("retired", "a"), configMap("time", renderedAt),
			login("drawnbyhelmlongago00")}, "\n---\n"),
	})
	f.must(err)
	for _, secret := range []*corev1.Secret{
		{ObjectMeta: owned("login"), StringData: map[string]string{"password": "drawnbyhelmlongago00"}},
		{
			ObjectMeta: metav1.ObjectMeta{
				Name: "sh.helm.release.v1.app.v4", Labels: map[string]string{"owner": "helm", "name": "app", "version": "4", "status": "deployed"},
			},
			Type: "helm.sh/release.v1", StringData: map[string]string{"release": base64.StdEncoding.EncodeToString(stored)},
		},
	} {
		_, err := core.Secrets(namespace).Create(f.Context(), secret, options)
		f.must(err)
	}
}

func TestAdoptingAHelmRelease(t *testing.T) {
	f := newFixture(t, settings, login(randomPassword), configMap("time", "{{ now.Unix }}"), hook("install", "pre-install"))
	f.installWithHelm()
	uid := f.configMap("settings").UID
	values := []string{"value=a", "db.token=never-printed"}

	writes := f.writes(func() {
		_, err := f.try(values...)
		f.wantError(err, "Helm release "+f.spec.Namespace+"/app")
		refused, _ := errors.AsType[*apply.ConsentError](err)
		equal(f, "the permission that it needs", refused.Needs.Permission, apply.ToAdopt)
		f.spec.Adopt = true
		_, err = f.try("value=a")
		f.wantError(err, "db.token")
		equal(f, "the error shows the value", strings.Contains(fmt.Sprint(err), "never-printed"), false)
		for _, change := range f.diff(values...).Changes {
			equal(f, fmt.Sprint("fields of ", change), len(change.Fields), 0)
		}
	})
	equal(f, "writes", len(writes), 0)

	f.apply(values...)
	equal(f, "password", f.password(), "drawnbyhelmlongago00")
	equal(f, "UID", f.configMap("settings").UID, uid)
	equal(f, "what only Helm had", f.configMap("retired"), nil)
	equal(f, "the install hook", f.configMap("install"), nil)
	f.awaitEvent("-l owner=helm,name=app")
	f.wantHistory("4 upgrade superseded, 5 upgrade deployed")
	f.spec.Adopt = false
	f.quiet(values...)

	_, err := f.rollback(0)
	f.must(err)
	equal(f, "what only Helm had, after a rollback", f.configMap("retired").Data["value"], "a")

	f.delete(Policy{})
	f.spec.Adopt = true
	f.apply()
	f.wantHistory("1 install deployed")
}

func TestAdoptingLooseObjectsIsAnUpgrade(t *testing.T) {
	for _, exists := range []bool{true, false} {
		f := fixtureOn(t, testcluster.Shared(t), settings, hook("install", "pre-install"))
		f.spec.Adopt = true
		if exists {
			loose := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
			_, err := f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).Create(t.Context(), loose, metav1.CreateOptions{})
			f.must(err)
		}
		f.apply()
		equal(f, "the install hook ran", f.configMap("install") != nil, !exists)
	}
}
