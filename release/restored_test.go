package release

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const noOwners = `{"metadata": {"managedFields": [{}]}}`

func TestKeyLeavesAnObjectWhoseOwnersWereWiped(t *testing.T) {
	for _, between := range []bool{false, true} {
		t.Run(fmt.Sprint("an apply between: ", between), func(t *testing.T) {
			f := newFixture(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: keys} {{ with .Values.keys }}, data: {{ toJson . }} {{ end }} }`)
			f.apply("keys.a=x", "keys.b=y")
			f.editAs("someone", "ConfigMap/keys", `{"data": {"theirs": "z"}}`)
			f.editAs("someone", "ConfigMap/keys", noOwners)
			f.wantLive("ConfigMap/keys", ".metadata.managedFields", "")
			if between {
				f.apply("keys.a=x", "keys.b=y")
				f.quiet("keys.a=x", "keys.b=y")
			}
			f.apply("keys.a=x")
			f.wantLive("ConfigMap/keys", ".data", `{"a":"x","theirs":"z"}`)
			f.quiet("keys.a=x")
			f.apply()
			f.wantLive("ConfigMap/keys", ".data", `{"theirs":"z"}`)
		})
	}
}

// restoreFromBackup makes every object of these kinds anew, and the record too. A backup has no managedFields, so the
// apiserver gives all fields to the restorer, unless they are wiped after that.
func (f *fixture) restoreFromBackup(wiped bool, kinds ...string) {
	f.Helper()
	for _, kind := range append(kinds, "Secret") {
		client, _ := f.reach(kind)
		list, err := client.List(f.Context(), metav1.ListOptions{})
		f.must(err)
		for _, object := range list.Items {
			f.must(client.Delete(f.Context(), object.GetName(), metav1.DeleteOptions{}))
			for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
				unstructured.RemoveNestedField(object.Object, "metadata", field)
			}
			_, err := client.Create(f.Context(), &object, metav1.CreateOptions{FieldManager: "velero-server"})
			f.must(err)
			if wiped {
				f.editAs("velero-server", kind+"/"+object.GetName(), noOwners)
			}
		}
	}
}

func afterEitherRestore(t *testing.T, test func(t *testing.T, wiped bool)) {
	t.Parallel()
	t.Run("the restorer owns all", func(t *testing.T) { test(t, false) })
	t.Run("nobody owns anything", func(t *testing.T) { test(t, true) })
}

func TestRestoredReleaseIsAppliedAndPruned(t *testing.T) {
	afterEitherRestore(t, func(t *testing.T, wiped bool) {
		f := newFixture(t, settings, login(randomPassword), puller, when("old", configMap("old", "")), when("old", configMap("retaken", "")),
			`{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {tls.crt: ""}}`, webhookWith("{{ if .Release.IsInstall }}failurePolicy: Ignore{{ end }}"))
		f.apply("old=true", "pull={a,b}")
		password := f.password()
		f.editAs("controller", "Secret/tls", `{"stringData": {"tls.crt": "crt"}}`)
		f.editAs("controller", "ServiceAccount/robot", platformAppends)
		f.editAs("controller", webhookTarget, controllerFail)
		f.restoreFromBackup(wiped, "ConfigMap", "ServiceAccount")
		f.editAs("someone", webhookTarget, noOwners)

		for _, change := range f.diff("old=true", "pull={a,b}").Changes {
			equal(f, "fields that change in "+change.Object.String(), len(change.Fields), 0)
		}
		f.must(f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).Delete(t.Context(), "retaken", metav1.DeleteOptions{}))
		f.createAs("someone", configMap("retaken", "mine"))
		_, err := f.try("old=true", "pull={a,b}")
		f.wantError(err, "ConfigMap/retaken", "belongs to")

		f.apply("pull={a}")
		f.wantLive("ConfigMap/old", ".data", "gone")
		f.wantLive("ConfigMap/retaken", ".data.value", "mine")
		f.wantLive("Secret/tls", ".data", `{"tls.crt":"Y3J0"}`)
		f.wantLive("ServiceAccount/robot", pullSecrets, "a dockercfg")
		f.wantLive(webhookTarget, ".webhooks[0].failurePolicy", "Fail")
		equal(f, "password", f.password(), password)
		f.quiet("pull={a}")

		// From here on a label proves nothing again.
		f.must(f.cluster.Client.Typed.CoreV1().ConfigMaps(f.spec.Namespace).Delete(t.Context(), "settings", metav1.DeleteOptions{}))
		f.createAs("someone", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {topoform.io/release: app}}, data: {value: copy}}`)
		f.delete(Policy{})
		f.wantLive("ConfigMap/settings", ".data.value", "copy")
		f.wantLive("ServiceAccount/robot", ".kind", "gone")
	})
}

func TestRestoredReleaseIsDeleted(t *testing.T) {
	afterEitherRestore(t, func(t *testing.T, wiped bool) {
		f := newFixture(t, settings, login("plain"), configMap("moved", ""), hook("prepared", "pre-install"))
		f.apply()
		f.restoreFromBackup(wiped, "ConfigMap")
		other := fixtureOn(t, f.cluster, configMap("moved", "theirs"))
		other.spec.Name, other.spec.Namespace, other.spec.Adopt = "other", f.spec.Namespace, true
		other.apply()

		f.delete(Policy{})
		f.wantLive("ConfigMap/settings", ".kind", "gone")
		f.wantLive("ConfigMap/prepared", ".kind", "gone")
		f.wantLive("ConfigMap/moved", ".data.value", "theirs")
		other.delete(Policy{})
		equal(f, "Secrets", len(f.secretNames()), 0)
	})
}

// https://github.com/velero-io/velero/issues/5701: the restorer owns every field, defaults too, and none can be removed.
func TestWholePartsLeaveARestoredWorkload(t *testing.T) {
	afterEitherRestore(t, func(t *testing.T, wiped bool) {
		const target = "Deployment.apps/web"
		f := newFixture(t, strings.Replace(neverReady, "image: web,", `image: web, {{ if .Values.more }} livenessProbe: {httpGet: {port: 80}},
  env: [{name: A, value: a}], securityContext: {seccompProfile: {type: RuntimeDefault}}, {{ end }}`, 1))
		f.apply("more=true")
		f.restoreFromBackup(wiped, "Deployment.apps")
		f.apply("more=true")
		f.quiet("more=true")
		f.apply()
		f.wantLive(target, ".spec.template.spec.containers[0]['livenessProbe', 'env', 'securityContext']", "")
		f.quiet()
	})
}

// The apiserver stores these otherwise than the chart spells them, which is no sign that someone has changed them.
func TestDefaultedAndNormalizedFieldsLeaveARestoredObject(t *testing.T) {
	afterEitherRestore(t, func(t *testing.T, wiped bool) {
		const policy = "NetworkPolicy.networking.k8s.io"
		f := newFixture(t, `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web},
  spec: {podSelector: {} {{ if .Values.more }}, ingress: [{ports: [{port: 80}]}] {{ end }} }}`,
			`{apiVersion: v1, kind: ResourceQuota, metadata: {name: web}, spec: {hard: {pods: "9" {{ if .Values.more }}, cpu: 2000m {{ end }} }}}`)
		f.apply("more=true")
		f.restoreFromBackup(wiped, policy, "ResourceQuota")
		f.apply()
		f.wantLive(policy+"/web", ".spec.ingress", "")
		f.wantLive("ResourceQuota/web", ".spec.hard", `{"pods":"9"}`)
		f.quiet()
	})
}

func TestGrownClaimKeepsItsSizeAndLosesALabelAfterAWipe(t *testing.T) {
	const target = "PersistentVolumeClaim/data"
	f := newFixture(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, labels: { {{ .Values.label }}: a } },
  spec: {accessModes: [ReadWriteOnce], storageClassName: {{ .Release.Namespace }}, resources: {requests: {storage: 1Gi}}}}`)
	f.createAs("admin", expandingClass)
	f.apply("label=old")
	f.editAs("controller", target, boundAt1Gi, "status")
	f.editAs("kubectl-edit", target, `{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}`)
	f.editAs("someone", target, noOwners)
	f.apply("label=new")
	f.wantLive(target, ".metadata.labels", `{"new":"a","topoform.io/release":"app"}`)
	f.wantLive(target, ".spec.resources.requests.storage", "5Gi")
	f.quiet("label=new")
}

func TestRecordThatIsCopiedToAnotherNamespaceLeavesTheOriginalAlone(t *testing.T) {
	f := newFixture(t, settings)
	f.apply("value=original")
	clone := fixtureOn(t, f.cluster, settings)
	secrets, err := f.cluster.Client.Typed.CoreV1().Secrets(f.spec.Namespace).List(t.Context(), metav1.ListOptions{})
	f.must(err)
	for _, secret := range secrets.Items {
		secret.ObjectMeta = metav1.ObjectMeta{Name: secret.Name, Labels: secret.Labels, Annotations: secret.Annotations}
		_, err := f.cluster.Client.Typed.CoreV1().Secrets(clone.spec.Namespace).Create(t.Context(), &secret, metav1.CreateOptions{})
		f.must(err)
	}
	if writes := f.writes(func() { clone.delete(Policy{}) }); len(writes) > 0 {
		t.Errorf("deleting the copy wrote %v", writes)
	}
	f.quiet("value=original")
}
