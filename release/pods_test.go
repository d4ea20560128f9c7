package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
)

func hookJob(name, event, pod string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: %s}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{%s name: main, image: work}]}}}}`, name, event, pod)
}

// effectsNamed leaves out the others, such as those of nodes that other tests add.
func effectsNamed(preview *Preview, name effect.Name) []Effect {
	return slices.DeleteFunc(slices.Clone(preview.Effects), func(e Effect) bool { return e.Name != name })
}

func TestOnlyWhatNothingInThePlanCouldLiftIsRefused(t *testing.T) {
	f := newFixture(t)
	f.enforce("baseline")
	violating := deployment("", "", privileged)
	f.chart(violating)
	f.await("the label is in force", func() bool { return f.diff().Refusal() != nil })
	f.spec.Adopt = true

	namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Release.Namespace }}, labels: {%s}}}"
	for _, test := range []struct {
		name, want string
		templates  []string
	}{
		{"a hook", "warned", []string{violating, hookJob("prepare", `"pre-install,pre-upgrade"`, "")}},
		{"a hook that is refused itself", "refused", []string{violating, hookJob("prepare", `"pre-install,pre-upgrade"`, privileged)}},
		{"a lower level", "", []string{violating, fmt.Sprintf(namespace, "pod-security.kubernetes.io/enforce: privileged")}},
		{"another label", "refused", []string{violating, fmt.Sprintf(namespace, "version: two")}},
		{"a higher level", "warned", []string{deployment("", "", ""), fmt.Sprintf(namespace, "pod-security.kubernetes.io/enforce: restricted")}},
		{"no replicas", "", []string{deployment("replicas: 0,", "", privileged)}},
		{"a pause", "warned", []string{deployment("paused: true,", "", privileged)}},
		{"a claim template", "refused", []string{workloadOf("StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],",
			"", privileged+"volumeMounts: [{name: data, mountPath: /data}],")}},
	} {
		f.chart(test.templates...)
		preview, got := f.diff(), ""
		if preview.Refusal() != nil {
			got = "refused"
		} else if len(effectsNamed(preview, effect.PodRefused)) > 0 {
			got = "warned"
		}
		if got != test.want {
			t.Errorf("with %s it is %q, want %q: %v", test.name, got, test.want, preview.Effects)
		}
	}
}

func TestWithoutTheRightToLookItSaysSoAndGoesOn(t *testing.T) {
	f := newFixture(t, deployment("", "", privileged+"envFrom: [{configMapRef: {name: elsewhere}}],"))
	f.enforce("baseline")
	user := "deployer-" + f.spec.Namespace
	f.runner.Cluster = f.cluster.User(t, user).Client
	f.cluster.Grant(t, user, f.spec.Namespace,
		rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"", "apps"}, Resources: []string{"secrets", "deployments"}},
		rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"namespaces"}})

	const note = "that needs permission to create pods as a dry run, get configmaps, list nodes, list resourcequotas"
	preview := f.wantEffects("pod-refused")
	f.must(preview.Refusal())
	f.wantError(errors.New(strings.Join(preview.Unchecked, "\n")), note)
	f.apply()
	equal(f, "notes", f.count(note), 1)
}

func TestReferencesAreLookedUpOnceForEachKindAndNeverAgain(t *testing.T) {
	names := "envFrom: [{secretRef: {name: there}}, {secretRef: {name: absent}}, {secretRef: {name: login}}, {configMapRef: {name: settings}}],"
	f := newFixture(t, settings, login("Hunter2"), deployment("", "priorityClassName: absent,", names),
		strings.ReplaceAll(deployment("", "", names), "web", "api"), when("hook", hookJob("migrate", "pre-install", "envFrom: [{secretRef: {name: login}}],")))
	f.createByHand("{apiVersion: v1, kind: Secret, metadata: {name: there}}")
	var got []string
	for _, missing := range effectsNamed(f.diff("hook=1"), effect.MissingReference) {
		got = append(got, fmt.Sprint(missing.Object, " ", missing.Cause))
	}
	equal(f, "missing", strings.Join(got, ", "),
		"Deployment/api Secret/absent, Deployment/web PriorityClass/absent, Deployment/web Secret/absent, Job/migrate Secret/login")

	requests := func(during func()) (found []string) {
		before := len(f.cluster.Audit(f))
		during()
		for _, r := range f.cluster.Audit(f)[before:] {
			if r.Namespace == f.spec.Namespace && (r.Resource == "pods" || r.Resource == "resourcequotas" || r.Name == "there" || r.Name == "absent") {
				found = append(found, r.Verb+" "+r.Resource)
			}
		}
		return slices.Sorted(slices.Values(found))
	}
	equal(f, "the first apply's requests", fmt.Sprint(requests(func() { f.apply() })), "[create pods create pods list resourcequotas]")
	equal(f, "a no-op's requests", len(requests(func() { f.apply() })), 0)
	equal(f, "requests for a change to no pod", len(requests(func() { f.apply("value=other") })), 0)
}

// TestUpgradeRefusedAgreesWithTheCluster asks about each change with no cluster, and then with one.
func TestUpgradeRefusedAgreesWithTheCluster(t *testing.T) {
	t.Parallel()
	const (
		template = "template: {metadata: {labels: {app: web, tier: front}}, spec: {containers: [{name: main, image: web}]}}"
		service  = "{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {ports: [{port: 80}], %s}}"
		deploy   = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: x}, spec: {" + template + ", selector: {matchLabels: {%s}}}}"
		set      = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: x}, spec: {" + template + ", selector: {matchLabels: {app: web}}, %s}}"
		claims   = "volumeClaimTemplates: [{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}]"
		volume   = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: x}, spec: {resources: {requests: {storage: 1Gi}}, %s}}"
		secret   = "{apiVersion: v1, kind: Secret, metadata: {name: x}, %s}"
		binding  = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: x}, roleRef: {kind: ClusterRole, name: %s}}"
	)
	for _, test := range []struct {
		object, before, after string
		refused               bool
	}{
		{deploy, "app: web", "app: web, tier: front", true},
		{service, "type: ClusterIP", "clusterIP: None", true},
		{service, "clusterIP: None", "type: ClusterIP", true},
		{service, "type: ClusterIP", "type: NodePort", false},
		{set, "serviceName: a", "serviceName: b", true},
		{set, "replicas: 1", "podManagementPolicy: Parallel", true},
		{set, "replicas: 1", "podManagementPolicy: OrderedReady", false},
		{set, fmt.Sprintf(claims, "data", "1Gi"), fmt.Sprintf(claims, "files", "1Gi"), true},
		{set, fmt.Sprintf(claims, "data", "1Gi"), "replicas: 1", true},
		{set, fmt.Sprintf(claims, "data", "2Gi"), fmt.Sprintf(claims, "data", "1Gi"), true},
		{set, fmt.Sprintf(claims, "data", "1Gi"), fmt.Sprintf(claims, "data", "2Gi"), false},
		{volume, "accessModes: [ReadWriteOnce]", "accessModes: [ReadWriteMany]", true},
		{volume, "accessModes: [ReadWriteOnce], storageClassName: a", "accessModes: [ReadWriteOnce], storageClassName: b", true},
		{volume, "accessModes: [ReadWriteOnce]", "accessModes: [ReadWriteOnce], volumeMode: Filesystem, storageClassName: a", false},
		{secret, "type: Opaque", "type: example.com/other", true},
		{secret, "stringData: {a: b}", "type: Opaque, stringData: {a: c}", false},
		{secret, "immutable: true, stringData: {a: b}", "immutable: true, stringData: {a: c}", true},
		{secret, "immutable: true, stringData: {a: b}", "immutable: true, data: {a: Yg==}", false},
		{binding, "view", "edit", false},
	} {
		t.Run(test.before+" to "+test.after, func(t *testing.T) {
			f := fixtureOn(t, testcluster.Shared(t))
			write := func(fields string) []*manifest.Object {
				f.chart(fmt.Sprintf(test.object, fields))
				objects, err := manifest.Parse("test", fmt.Appendf(nil, test.object, fields))
				f.must(err)
				return objects
			}
			before := write(test.before)
			f.apply()
			after := write(test.after)
			_, err := f.runner.Diff(f.Context(), f.prepare(), ApplyOptions{})
			_, refused := errors.AsType[*RefusedError](err)
			foretold := slices.ContainsFunc(f.spec.Effects(before, after, nil), func(e Effect) bool { return e.Name == effect.UpgradeRefused })
			if refused != test.refused || foretold != test.refused {
				t.Errorf("foretold: %t; the upgrade: %v", foretold, err)
			}
		})
	}
}
