package apply_test

import (
	"testing"

	. "github.com/topoform/topoform/apply"
)

func TestIgnoredFieldsAreLeftToOthers(t *testing.T) {
	f := newFixture(t)
	f.options.Ignore = []Ignore{
		{Target: "deployment/*", Paths: []string{"/spec/template/spec/containers/*/workingDir", "/spec/minReadySeconds"}},
		{Target: "Role/r", Paths: []string{"/rules/0/verbs"}},
	}
	role := func(resource string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [""], verbs: [get], resources: [` + resource + `]}]}`
	}
	f.apply(deployment("minReadySeconds: 1,", "workingDir: /a,"), role("pods"))
	f.patch("someone", "Deployment/web", `[{"op": "replace", "path": "/spec/template/spec/containers/0/workingDir", "value": "/theirs"}]`)
	if requests := f.requests(func() { f.apply(deployment("minReadySeconds: 1,", "workingDir: /a,"), role("pods")) }); len(requests) != 2 {
		t.Errorf("a change to an ignored field took %v, want only the survey", requests)
	}

	f.patch("someone", "Role/r", `[{"op": "replace", "path": "/rules/0/verbs", "value": ["list"]}]`)
	f.apply(deployment("minReadySeconds: 2, replicas: 3,", "workingDir: /b,"), role("services"))
	f.want("Deployment/web", "spec.template.spec.containers.0.workingDir", "/theirs")
	f.want("Deployment/web", "spec.minReadySeconds", "1")
	f.want("Deployment/web", "spec.replicas", "3")
	f.want("Role/r", "rules", "[map[apiGroups:[] resources:[services] verbs:[list]]]")
}
