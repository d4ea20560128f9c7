package apierr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

// meaning is all that the package says of an answer.
type meaning struct {
	Kind                      apierr.Kind
	Unknown, Nulls, Immutable []string
	Policy                    string
}

func meaningOf(err error) meaning {
	return meaning{apierr.Classify(err), apierr.UnknownFields(err), apierr.NullFields(err), apierr.ImmutableFields(err), apierr.Policy(err)}
}

type provocation struct {
	name, user string
	verb       verb
	object     string
	want       meaning
	// explained is how the reworded error starts, if it is reworded.
	explained string
	// blamed is a field that is at fault, and alone says that no other is.
	blamed string
	alone  bool
}

func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, metadata, rest)
}

func configMap(metadata, rest string) string { return object("v1", "ConfigMap", metadata, rest) }
func service(name, spec string) string       { return object("v1", "Service", name, "spec: {"+spec+"}") }
func crate(name, spec string) string {
	return object("example.com/v2", "Crate", name, "spec: {"+spec+"}")
}

func pod(metadata, spec string) string {
	return object("v1", "Pod", metadata, "spec: {containers: [{name: app, image: app}], "+spec+"}")
}

func claim(metadata, spec string) string {
	return object("v1", "PersistentVolumeClaim", metadata, "spec: {storageClassName: rigid, resources: {requests: {storage: 2Gi}}, "+spec+"}")
}

func binding(name, role string) string {
	return object("rbac.authorization.k8s.io/v1", "RoleBinding", name, "roleRef: "+role)
}

func denied(status string) string {
	return configMap("a, labels: {webhook: deny}", fmt.Sprintf("data: {status: %q}", status))
}

func is(kind apierr.Kind) meaning { return meaning{Kind: kind} }
func immutable(fields ...string) meaning {
	return meaning{Kind: apierr.Invalid, Immutable: fields}
}

func provocations() []provocation {
	// Words that mean something elsewhere in a message.
	const decoy = `'x: conversion webhook for a/v1, Kind=B failed: failed calling webhook "c": field is immutable: provided port is already allocated'`
	barrel := func(name string) string { return object("example.com/v2", "Barrel", name, "") }
	return []provocation{
		{name: "a valid object", object: configMap("a", ""), want: is(apierr.None)},
		{name: "a missing object", verb: get, object: configMap("a", ""), want: is(apierr.Other)},
		{name: "a missing custom resource", verb: get, object: crate("a", ""), want: is(apierr.Other)},
		{name: "a name that is taken", verb: create, object: configMap("frozen", ""), want: is(apierr.Other)},
		{name: "an old resourceVersion", object: configMap(`frozen, resourceVersion: "1"`, ""), want: is(apierr.Other)},
		{name: "an aggregated API that is down", object: object("down.example.com/v1", "Thing", "a", ""), want: is(apierr.Transient)},

		{name: "an admission webhook that is down", object: configMap("a, labels: {webhook: down}", ""), want: is(apierr.WebhookDown)},
		{name: "no conversion for an apply", object: barrel("stored"), want: is(apierr.WebhookDown)},
		{name: "no conversion for a create", verb: create, object: barrel("new"), want: is(apierr.WebhookDown)},
		{name: "no conversion for a get", verb: get, object: barrel("stored"), want: is(apierr.WebhookDown)},
		{name: "no conversion for a list", verb: list, object: barrel("stored"), want: is(apierr.WebhookDown)},
		{name: "a webhook with side effects", object: configMap("a, labels: {webhook: legacy}", ""), want: is(apierr.NoDryRun)},

		{name: "an unknown group", object: object("nowhere.example.com/v1", "Thing", "a", ""), want: is(apierr.Unserved)},
		{name: "an unknown kind", object: object("example.com/v1", "Thing", "a", ""), want: is(apierr.Unserved)},
		{name: "an unknown kind of a built-in group", object: object("apps/v1", "Thing", "a", ""), want: is(apierr.Unserved)},
		{name: "an unknown version", verb: list, object: object("example.com/v9", "Crate", "a", ""), want: is(apierr.Unserved)},

		{name: "an unknown user", user: "stranger", object: configMap("a", ""), want: is(apierr.Unauthorized)},
		{name: "no right to patch", user: "tenant", object: configMap("a", ""), want: is(apierr.Unauthorized)},
		{name: "no right to list", user: "tenant", verb: list, object: crate("a", ""), want: is(apierr.Unauthorized)},
		{name: "no right to a namespace", user: "tenant", verb: create, object: object("v1", "Namespace", "a", ""), want: is(apierr.Unauthorized)},
		{name: "a missing namespace", object: configMap("a, namespace: missing", ""), want: is(apierr.NoNamespace)},
		{name: "a missing ServiceAccount", object: pod("a", "serviceAccountName: missing"), want: is(apierr.AwaitsController)},
		{name: "a quota with no status", object: object("v1", "Secret", "a, namespace: limited", ""), want: is(apierr.AwaitsController)},

		{name: "a LimitRange", object: claim("a, namespace: limited", "accessModes: [ReadWriteOnce]"), want: is(apierr.Forbidden)},
		{name: "a full quota", object: configMap("a, namespace: limited", ""), want: is(apierr.Forbidden)},
		{name: "PodSecurity", object: pod("a, namespace: restricted", ""), want: is(apierr.Forbidden)},
		{name: "a missing PriorityClass", object: pod("a", "priorityClassName: missing"), want: is(apierr.Forbidden)},
		{name: "a missing RuntimeClass", object: pod("a", "runtimeClassName: missing"), want: is(apierr.Forbidden)},
		{name: "a class that cannot expand", object: claim("bound", "accessModes: [ReadWriteOnce]"), want: is(apierr.Forbidden)},
		{name: "a missing Role", user: "tenant", object: binding("a", "{kind: Role, name: missing}"), want: is(apierr.Forbidden)},
		{name: "a missing Role, on create", user: "tenant", verb: create, object: binding("a", "{kind: Role, name: missing}"), want: is(apierr.Forbidden)},
		{name: "a missing ClusterRole", user: "tenant", object: binding("a", "{kind: ClusterRole, name: missing}"), want: is(apierr.Forbidden)},
		{name: "a missing ClusterRole, on create", user: "tenant", verb: create, object: binding("a", "{kind: ClusterRole, name: missing}"), want: is(apierr.Forbidden)},
		{name: "escalation", user: "tenant", object: binding("a", "{kind: ClusterRole, name: cluster-admin}"), want: is(apierr.Forbidden)},

		{name: "a policy", object: configMap("invalid, labels: {policy: deny}", ""), want: meaning{Kind: apierr.PolicyDenied, Policy: "house-rules"}},
		{name: "a policy's 403", object: configMap("forbidden, labels: {policy: deny}", ""), want: meaning{Kind: apierr.PolicyDenied, Policy: "house-rules"}},

		{name: "a denial with no reason", object: denied("{}"), want: is(apierr.WebhookDenied)},
		{name: "a denial as a 500", object: denied("{code: 500, message: " + decoy + "}"), want: is(apierr.WebhookDenied)},
		{name: "a denial as a 403", object: denied(`{code: 403, reason: Forbidden, message: 'User "a" cannot patch resource "b"'}`), want: is(apierr.WebhookDenied)},
		{name: "a denial as a 404", object: denied("{code: 404, reason: NotFound, details: {kind: namespaces}}"), want: is(apierr.WebhookDenied)},
		{
			name:   "a denial that quotes a policy",
			object: denied(`{details: {causes: [{message: "ValidatingAdmissionPolicy 'a' denied request: no"}]}}`), want: is(apierr.WebhookDenied),
		},
		{
			name:   "a denial with causes",
			object: denied("{code: 403, details: {causes: [{field: data.a, message: 'Forbidden: field is immutable'}, {field: data.b, message: Required value}]}}"),
			want:   meaning{Kind: apierr.WebhookDenied, Immutable: []string{"data.a"}},
		},

		{name: "an address that is taken", verb: store, object: service("a", "clusterIP: 10.96.0.50, ports: [{port: 80}]"), want: is(apierr.Allocated)},
		{name: "a node port that is taken", verb: store, object: service("a", "type: NodePort, ports: [{port: 80, nodePort: 30050}]"), want: is(apierr.Allocated)},
		{name: "a node port that is taken, in a dry run", object: service("a", "type: NodePort, ports: [{port: 80, nodePort: 30050}]"), want: is(apierr.Allocated)},
		{
			name: "a health check port that is taken", verb: create, want: is(apierr.Allocated),
			object: service("taken", "type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30051, ports: [{port: 80}]"),
		},
		{name: "a node port out of range", verb: store, object: service("a", "type: NodePort, ports: [{port: 80, nodePort: 1}]"), want: is(apierr.Invalid)},

		{
			name: "an unknown field", object: object("v1", "Pod", "a", "spec: {containers: [{name: app, imagee: app}]}"),
			want:      meaning{Kind: apierr.Malformed, Unknown: []string{`.spec.containers[name="app"].imagee`}},
			explained: `.spec.containers[name="app"].imagee: unknown field`, blamed: `spec.containers[name="app"].imagee`, alone: true,
		},
		{
			name: "two unknown fields", object: service("a", "ports: [{port: 1, protocol: TCP, a: b}, {port: 2, protocol: TCP, c d: e}]"),
			want:      meaning{Kind: apierr.Malformed, Unknown: []string{`.spec.ports[port=1,protocol="TCP"].a`, `.spec.ports[port=2,protocol="TCP"].c d`}},
			explained: `.spec.ports[port=1,protocol="TCP"].a: unknown field; .spec`, blamed: `spec.ports[port=1,protocol="TCP"].a`,
		},
		{
			name: "an unknown field of a custom resource", object: crate("a", "colour: red"),
			want: meaning{Kind: apierr.Malformed, Unknown: []string{".spec.colour"}}, explained: ".spec.colour: unknown field",
		},
		{name: "a wrong type", object: configMap("a", "data: "+decoy), want: is(apierr.Malformed), explained: ".data: expected map"},
		{
			name: "a wrong type that reads like an unknown field", want: is(apierr.Malformed), explained: ".data: expected map",
			object: configMap("a", `data: "a: field not declared in schema\n  .b: field not declared in schema\n  c"`),
		},
		{
			name: "a wrong type and an unknown field", object: service("a", `ports: [{port: 1, protocol: TCP, name: [a]}, {port: 2, protocol: TCP, b: c}]`),
			want: meaning{Kind: apierr.Malformed, Unknown: []string{`.spec.ports[port=2,protocol="TCP"].b`}}, explained: ".spec.ports[port=1",
		},
		{name: "a duplicate key", object: service("a", "ports: [{name: a, port: 1}, {name: b, port: 1}]"), want: is(apierr.Malformed), explained: ".spec.ports: duplicate entries"},
		{name: "a field that the last applied version lacks", object: crate("old", "size: 2, tags: [a]"), want: is(apierr.StaleManagedFields)},
		{name: "a default that the last applied version lacks", object: crate("old", "size: 2"), want: is(apierr.StaleManagedFields)},

		{name: "a bad value", object: service("a", "ports: [{port: 80}], sessionAffinity: "+decoy), want: is(apierr.Invalid), blamed: "spec.sessionAffinity", alone: true},
		{name: "two bad values", object: service("a", "ports: [{port: 99999}], sessionAffinity: x"), want: is(apierr.Invalid), blamed: "spec.sessionAffinity"},
		{name: "a bad label", object: configMap("a, labels: {a: "+decoy+"}", ""), want: is(apierr.Invalid)},
		{name: "a value outside an enumeration", object: crate("a", "state: other"), want: is(apierr.Invalid)},
		{name: "a create that cannot be decoded", verb: create, object: configMap("a", "data: {a: 1}"), want: is(apierr.Invalid)},
		{name: "a patch that cannot be decoded", verb: patch, object: configMap("frozen", "data: {a: 1, password: hunter2}"), want: is(apierr.Invalid), explained: "json: cannot unmarshal"},
		{name: "a bad quantity", object: object("v1", "ResourceQuota", "a", "spec: {hard: {cpu: lots}}"), want: is(apierr.Invalid)},
		{name: "bad base64", object: object("v1", "Secret", "a", "data: {a: '!'}"), want: is(apierr.Invalid)},
		{name: "too large for etcd", verb: store, object: crate("a", "lid: "+strings.Repeat("a", 1600<<10)), want: is(apierr.Invalid)},
		{name: "too large for etcd's client", verb: store, object: crate("a", "lid: "+strings.Repeat("a", 2200<<10)), want: is(apierr.Invalid)},
		{name: "too large for the apiserver", verb: store, object: crate("a", "lid: "+strings.Repeat("a", 3100<<10)), want: is(apierr.Invalid)},
		{name: "a null", object: crate("a", "size: null"), want: meaning{Kind: apierr.Invalid, Nulls: []string{"spec.size"}}},

		{name: "an immutable ConfigMap", object: configMap("frozen", "immutable: true, data: {a: c}"), want: immutable("data")},
		{name: "a binding's role", object: binding("bound", "{kind: ClusterRole, name: edit}"), want: immutable("roleRef")},
		{name: "a Service's address", verb: patch, object: service("taken", "clusterIP: 10.96.0.60"), want: immutable("spec.clusterIPs[0]")},
		{name: "a claim's access modes", verb: patch, object: object("v1", "PersistentVolumeClaim", "bound", "spec: {accessModes: [ReadWriteMany]}"), want: immutable("spec")},
		{name: "a StatefulSet's Service", verb: patch, object: object("apps/v1", "StatefulSet", "set", "spec: {serviceName: new}"), want: immutable("spec")},
		{
			name: "a Job's template", verb: patch, want: immutable("spec.template"),
			object: object("batch/v1", "Job", "once", "spec: {template: {spec: {containers: [{name: app, image: new}]}}}"),
		},
		{name: "a CEL rule with a message", object: crate("built", "wood: ash, nails: 1"), want: immutable("spec.wood")},
		{name: "a CEL rule with none", object: crate("built", "wood: oak, nails: 2"), want: immutable("spec.nails")},
	}
}

func TestTheAnswersOfEachVersion(t *testing.T) {
	for _, version := range testcluster.AllVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, version)
			for _, p := range provocations() {
				t.Run(p.name, func(t *testing.T) {
					// Admission learns of objects through caches.
					testcluster.Eventually(t, func() error { return p.check(s.send(p.user, p.verb, p.object)) })
				})
			}
		})
	}
}

func (p provocation) check(answer error) error {
	explained := apierr.Explain(answer)
	if diff := cmp.Diff([]meaning{p.want, p.want}, []meaning{meaningOf(answer), meaningOf(explained)}); diff != "" {
		return fmt.Errorf("%w\nas it came, and explained (-want +got):\n%s", answer, diff)
	}
	if answer == nil {
		return explained
	}
	if p.explained == "" && explained.Error() != answer.Error() || !strings.HasPrefix(explained.Error(), p.explained) {
		return fmt.Errorf("%w\nis explained as %q, want %q", answer, explained.Error(), p.explained)
	}
	if apierr.Blames(answer, p.blamed) != (p.blamed != "") || apierr.BlamesOnly(answer, p.blamed) != p.alone {
		return fmt.Errorf("%w\nshould blame %q, alone: %t", answer, p.blamed, p.alone)
	}
	return nil
}
