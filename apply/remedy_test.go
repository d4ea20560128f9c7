package apply_test

import "testing"

func TestUnknownFieldsOfAFirstInstall(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("typo: 1, other: 2,", "typo: 3,"))
	f.wantEvent("dropped the unknown field spec.template.spec.containers.typo")
	f.quiet(deployment("typo: 1, other: 2,", "typo: 3,"))

	f.wantChanges(f.apply(deployment("typo: 1, other: 2, replicas: 3,", "typo: 3,")), "change Deployment/web")
	f.refused([]string{".spec.fresh: unknown field"}, deployment("typo: 1, fresh: 2,", ""))
}

func TestNullInACustomResource(t *testing.T) {
	f := newFixture(t)
	chart := []string{
		crd("list: {type: array, items: {type: string}}, text: {type: string}, free: {type: object, x-kubernetes-preserve-unknown-fields: true}"),
		widget("list: null, text: null, free: {meant: null}"),
	}
	f.apply(chart...)
	f.want("Widget/one", "spec", "map[free:map[meant:<nil>]]")
	f.quiet(chart...)
}

func TestWhatOnlyServerSideApplyRefuses(t *testing.T) {
	f := newFixture(t)
	const twoNames = "ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}],"
	const ports = "spec.template.spec.containers.0.ports"
	f.apply(deployment("minReadySeconds: 3,", twoNames))
	f.want("Deployment/web", ports+".1.name", "metrics")
	f.quiet(deployment("minReadySeconds: 3,", twoNames))

	f.apply(deployment("replicas: 2,", twoNames))
	f.want("Deployment/web", ports+".0.name", "http")
	f.want("Deployment/web", ports+".1.name", "metrics")
	f.want("Deployment/web", "spec.minReadySeconds", "<nil>")
	f.quiet(deployment("replicas: 2,", twoNames))

	f.refused([]string{"replicas"}, deployment("replicas: many,", twoNames))
	f.apply(deployment("", "ports: [{name: http, containerPort: 80}],"))
	f.want("Deployment/web", ports, "[map[containerPort:80 name:http protocol:TCP]]")
	f.want("Deployment/web", "spec.replicas", "1")
}

func TestRollbackDropsUnknownFieldsAsItsRevisionDid(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("typo: 1,", ""))
	f.apply(deployment("replicas: 2,", ""))
	f.options.Rollback = true
	f.apply(deployment("typo: 1,", ""))
	f.want("Deployment/web", "spec.replicas", "1")
}
