package apply_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/base/untyped"
)

func TestMoveToRecreate(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("", ""))
	changes := f.apply(deployment("strategy: {type: Recreate},", ""))
	if shown := untyped.Map(changes[0].After.Field("spec", "strategy")); len(shown) != 1 {
		t.Errorf("the plan showed the strategy %v", shown)
	}
	f.want("Deployment/web", "spec.strategy", "map[type:Recreate]")
	f.quiet(deployment("strategy: {type: Recreate},", ""))
}

func TestExclusiveFieldOfAnotherManagerIsRemoved(t *testing.T) {
	f := newFixture(t)
	const container = "spec.template.spec.containers.0."
	web := deployment("", "env: [{name: A, value: a}], readinessProbe: {tcpSocket: {port: 80}},")
	f.apply(budget("minAvailable: 1"), web)
	f.patch("someone", "PodDisruptionBudget/web", `{"spec": {"minAvailable": 2}}`)
	f.patch("someone", "Deployment/web", `[
		{"op": "replace", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}},
		{"op": "replace", "path": "/spec/template/spec/containers/0/readinessProbe", "value": {"exec": {"command": ["true"]}, "periodSeconds": 77}}]`)

	f.apply(budget("maxUnavailable: 1"), web)
	f.want("PodDisruptionBudget/web", "spec", "map[maxUnavailable:1 selector:map[matchLabels:map[app:web]]]")
	f.want("Deployment/web", container+"env", "[map[name:A value:a]]")
	f.want("Deployment/web", container+"readinessProbe.exec", "<nil>")
	f.want("Deployment/web", container+"readinessProbe.periodSeconds", "77")
}

func TestDefaultedVolumeSourceGoes(t *testing.T) {
	f := newFixture(t)
	with := func(volume, probe string) string {
		return strings.Replace(deployment("", "readinessProbe: {"+probe+": {port: 80}},"), "containers:", "volumes: ["+volume+"], containers:", 1)
	}
	f.apply(with("{name: v}", "httpGet"))
	changes := f.apply(with("{name: v, secret: {secretName: s}}", "tcpSocket"))
	f.want("Deployment/web", "spec.template.spec.volumes.0.emptyDir", "<nil>")
	if diff := cmp.Diff(changes[0].After.Field("spec"), f.live("Deployment/web").Field("spec")); diff != "" {
		t.Errorf("the plan was not exact (-shown +live):\n%s", diff)
	}
}

func TestAStrategyThatWasEmptyCanBecomeRecreate(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("strategy: {},", ""))
	f.apply(deployment("strategy: {type: Recreate},", ""))
	f.want("Deployment/web", "spec.strategy", "map[type:Recreate]")
}
