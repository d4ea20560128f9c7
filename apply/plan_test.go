package apply_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	. "github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestSecondApplyWritesNothing(t *testing.T) {
	f := newFixture(t)
	chart := []string{statefulSet(selectDB, "app: db", "data", "1024Mi"), secret("a: b"), service(""), deployment("", "env: null,")}
	f.apply(chart...)
	time.Sleep(1100 * time.Millisecond) // The apiserver's timestamps would now differ.
	f.patch("someone", "Deployment/web", `{"metadata": {"labels": {"theirs": "yes"}}}`)
	f.patch("controller", "Deployment/web", `{"status": {"replicas": 1}}`, "status")

	for _, request := range f.requests(func() { f.quiet(chart...) }) {
		if request.DryRun {
			t.Errorf("hashes should have settled %v", request)
		}
	}
}

func TestRequestsGrowWithKindsNotObjects(t *testing.T) {
	f := newFixture(t)
	var chart []string
	for i := range 30 {
		chart = append(chart, configMap(fmt.Sprint("c", i), "a: b"))
	}
	f.apply(chart...)
	if requests := f.requests(func() { f.apply(chart...) }); len(requests) != 1 {
		t.Errorf("30 unchanged ConfigMaps took %v, want one list", requests)
	}
	chart[7] = configMap("c7", "a: changed")
	if requests := f.requests(func() { f.apply(chart...) }); len(requests) != 4 {
		t.Errorf("one change took %v, want a list, a get, a dry run and a write", requests)
	}
}

func TestDriftIsRepaired(t *testing.T) {
	f := newFixture(t)
	chart := []string{configMap("c", "ours: a"), configMap("gone", ""), secret("key: one")}
	f.apply(chart...)
	f.patch("intruder", "ConfigMap/c", `{"data": {"ours": "edited", "theirs": "b"}}`)
	f.patch("intruder", "Secret/login", `{"stringData": {"key": "two"}}`)
	f.remove("ConfigMap/gone")

	changes := f.apply(chart...)
	f.wantChanges(changes, "change ConfigMap/c", "create ConfigMap/gone", "change Secret/login")
	if !changes[0].Drift || !slices.Equal(changes[0].Managers, []string{"intruder"}) {
		t.Errorf("change = %+v, want drift by intruder", changes[0])
	}
	f.want("ConfigMap/c", "data", "map[ours:a theirs:b]")
	f.want("Secret/login", "data.key", "b25l")
	f.quiet(chart...)
}

func TestUpgradeReportsEveryProblemBeforeWriting(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("c", "a: one"), deployment("", ""))
	f.refused(
		[]string{"Deployment/web (chart/templates/all.yaml)", `containers[name="main"].imagePullPolcy: unknown field`, ".spec.replcas",
			"Service/web", "spec.type"},
		configMap("c", "a: two"), deployment("replcas: 1,", "imagePullPolcy: Always,"), service("type: Wrong,"))
}

func TestEmptyRenderIsRefused(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("c", ""))
	f.refused([]string{"rendered no objects"})
}

func TestOneObjectRenderedTwice(t *testing.T) {
	f := newFixture(t)
	f.wantChanges(f.apply(configMap("c", "a: b"), configMap("c", "a: b")), "create ConfigMap/c")

	labelled := func(label string) string {
		return `{apiVersion: v1, kind: ServiceAccount, metadata: {name: twice, labels: {` + label + `: x}}}`
	}
	chart := []string{labelled("first"), labelled("second")}
	f.apply(chart...)
	f.wantEvent("ServiceAccount/twice: rendered twice with different content")
	f.want("ServiceAccount/twice", "metadata.labels", "map[second:x topoform.io/release:app]")
	f.quiet(chart...)
}

func TestErrorsHoldNoSecret(t *testing.T) {
	f := newFixture(t)
	const password = "Correct Horse!"
	_, err := f.try(secret("password: "+password), strings.Replace(configMap("c", ""), "name: c", "name: c, labels: {leak: "+password+"}", 1))
	f.wantError(err, "ConfigMap/c", "metadata.labels")
	if says(err, password, base64.StdEncoding.EncodeToString([]byte(password))) {
		t.Errorf("the error quotes the password: %v", err)
	}
}

func TestUserWhoMayGetButNotList(t *testing.T) {
	f := newFixture(t)
	f.client = f.cluster.User(t, f.namespace).Client
	f.cluster.Grant(t, f.namespace, f.namespace, rbacv1.PolicyRule{
		APIGroups: []string{"", "apps"}, Resources: []string{"configmaps", "deployments"}, Verbs: []string{"get", "create", "patch", "delete"},
	})
	chart := []string{deployment("", "")}
	for i := range 16 {
		chart = append(chart, configMap(fmt.Sprint("c", i), ""))
	}
	f.apply(chart...)
	f.quiet(chart...)

	chart[0] = deployment("replicas: 0,", "")
	f.execution.Wait = true
	f.must(f.applyWhile(func() {
		f.wantEvent("has not seen the latest change")
		f.patch("controller", "Deployment/web", `{"status": {"observedGeneration": 2, "conditions": [
			{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`, "status")
	}, chart[:3]...))
	f.wantExists(false, "ConfigMap/c5")
}

func TestUnavailableAPIIsNotAbsent(t *testing.T) {
	f := newFixture(t)
	f.create("admin", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.NS},
  spec: {group: down.NS, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: none, namespace: NS}}}`)
	testcluster.Eventually(t, func() error {
		if api, err := f.client.Discover(t.Context()); err != nil || !api.Unavailable("down."+f.namespace) {
			return fmt.Errorf("the API is not yet known to be down (%w)", err)
		}
		return nil
	})
	gauge := Entry{Version: "v1", Hash: "known"}
	gauge.Group, gauge.Kind, gauge.Namespace, gauge.Name = "down."+f.namespace, "Gauge", f.namespace, "one"
	f.inventory = Inventory{gauge}

	f.wantChanges(f.apply(configMap("c", "")), "create ConfigMap/c")
	f.wantEvent("Gauge/one: not pruned yet")
	if !slices.ContainsFunc(f.inventory, func(entry Entry) bool { return entry.ID == gauge.ID }) {
		t.Error("the object of the unavailable API was forgotten")
	}
}
