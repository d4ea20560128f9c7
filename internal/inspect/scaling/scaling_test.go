package scaling_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/inspect/scaling"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

const (
	service = "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: {app: app}, ports: [{name: http}]}}"
	budget  = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {selector: {matchLabels: {app: app}}}}"
	webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: app}, webhooks: [{clientConfig: {service: {name: app}}}]}"
)

// deployment takes more fields for the Deployment's spec, the pod's and the container.
func deployment(spec, pod, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {template: {metadata: {labels: {app: app}},
  spec: {serviceAccountName: app, containers: [{name: app, %s}], %s}}, %s}}`, container, pod, spec)
}

func role(group, resource, verbs string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app}, rules: [{apiGroups: [%q], resources: [%q], verbs: [%s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app}, roleRef: {kind: Role, name: app}, subjects: [{kind: ServiceAccount, name: app}]}`,
		group, resource, verbs)
}

func config(text string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {key: %q}}", text)
}

func TestJudge(t *testing.T) {
	var (
		plain     = deployment("", "", "")
		recreated = deployment("strategy: {type: Recreate}", "", "args: [--leader-elect]")
		lease     = role("coordination.k8s.io", "leases", "get, update")
		watcher   = role("", "pods", "list, watch")
		mounting  = deployment("", "volumes: [{name: v, configMap: {name: config}}]", "volumeMounts: [{name: v}]")
		args      = func(list string) string { return deployment("", "", "args: ["+list+"]") }
		hostPath  = func(mount string) string {
			return deployment("replicas: 2", "volumes: [{name: v, hostPath: {path: /v}}]", "volumeMounts: [{name: v, "+mount+"}]")
		}
	)
	for _, test := range []struct {
		name    string
		objects []string
		offers  scaling.ChartOptions
		want    scaling.Safety
		reason  string
	}{
		{name: "nothing to go by", objects: []string{plain, service}, want: scaling.Unproven, reason: "no leader election, autoscaler or budget"},
		{name: "StatefulSet", objects: []string{strings.Replace(args("--leader-elect"), "Deployment", "StatefulSet", 1)}, want: scaling.Stateful},
		{name: "claim", objects: []string{deployment("replicas: 2", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]", "")}, want: scaling.Stateful, reason: "data"},
		{name: "claim on offer", objects: []string{args("--leader-elect")}, offers: scaling.ChartOptions{Claim: "persistence.enabled"}, want: scaling.Stateful, reason: "persistence.enabled"},
		{name: "host path that is written", objects: []string{hostPath("")}, want: scaling.Stateful},
		{name: "host path that is read", objects: []string{hostPath("readOnly: true")}, want: scaling.Safe, reason: "2 replicas"},
		{name: "zero", objects: []string{deployment("replicas: 0", "", "args: [--leader-elect]")}, want: scaling.Unproven, reason: "zero"},

		{name: "bare flag", objects: []string{args("--enable-leader-election, --v=2")}, want: scaling.Safe, reason: "(--enable-leader-election)"},
		{name: "flag in a script", objects: []string{args(`"exec manager --leader-elect --v=2"`)}, want: scaling.Safe},
		{name: "flag that is off", objects: []string{args("--leader-elect=false"), lease}, want: scaling.Singleton},
		{name: "flag that is off by a digit", objects: []string{args("--leader-elect=0"), lease}, want: scaling.Singleton},
		{name: "flag with its value apart", objects: []string{args(`--leader-elect, "false"`)}, want: scaling.Singleton},
		{name: "negative flag", objects: []string{args("--disable-leader-election")}, want: scaling.Singleton},
		{name: "negative flag that is off", objects: []string{args("--disable-leader-election=false")}, want: scaling.Safe},
		{name: "setting that is no switch", objects: []string{args("--leader-election-namespace=true")}, want: scaling.Unproven},
		{name: "variable from a ConfigMap", want: scaling.Singleton, reason: "LEADER_ELECTION_ENABLED", objects: []string{
			deployment("", "", "env: [{name: LEADER_ELECTION_ENABLED, valueFrom: {configMapKeyRef: {name: config, key: key}}}]"), config("false"), lease,
		}},
		{name: "file", objects: []string{mounting, config("leaderElection:\n  leaderElect: true\n")}, want: scaling.Safe},
		{name: "file with a section", objects: []string{mounting, config("leaderElection:\n  enabled: false\n"), lease}, want: scaling.Singleton},
		{name: "comment in a file", objects: []string{mounting, config("# leaderElect: true\n")}, want: scaling.Unproven},
		{name: "file that is not mounted", objects: []string{plain, config("leaderElect: true\n")}, want: scaling.Unproven},

		{name: "Lease", objects: []string{plain, lease}, want: scaling.Safe, reason: "Role/app"},
		{name: "Leases that are only watched", objects: []string{plain, role("coordination.k8s.io", "leases", "list, watch")}, want: scaling.Unproven},
		{name: "right to everything", objects: []string{plain, role("*", "*", `"*"`)}, want: scaling.Unproven},
		{name: "Lease of a shared account", objects: []string{plain, strings.Replace(plain, "name: app", "name: other", 1), lease}, want: scaling.Unproven},
		{name: "Recreate", objects: []string{deployment("strategy: {type: Recreate}", "", ""), service, budget}, want: scaling.Singleton},

		{name: "autoscaler on offer", objects: []string{plain}, offers: scaling.ChartOptions{Autoscaler: "hpa.enabled"}, want: scaling.Safe, reason: "hpa.enabled"},
		{name: "controller with an autoscaler on offer", objects: []string{plain, watcher}, offers: scaling.ChartOptions{Autoscaler: "hpa.enabled"}, want: scaling.Unproven},
		{name: "Service for metrics", objects: []string{plain, strings.Replace(service, "http", "http-metrics", 1), budget}, want: scaling.Unproven},
		{name: "server under a budget", objects: []string{plain, service, budget}, want: scaling.Safe, reason: "PodDisruptionBudget/app"},
		{name: "server with a budget on offer", objects: []string{plain, service}, offers: scaling.ChartOptions{Budget: "pdb.create"}, want: scaling.Safe, reason: "pdb.create"},
		{name: "server that reviews tokens", objects: []string{plain, service, budget, role("authentication.k8s.io", "tokenreviews", "create")}, want: scaling.Safe},
		{name: "server with a fixed count", objects: []string{plain, service, budget}, offers: scaling.ChartOptions{FixedCount: true}, want: scaling.Unproven, reason: "no value"},
		{name: "election under Recreate", objects: []string{recreated}, want: scaling.Safe},
		{name: "election under Recreate, with a fixed count", objects: []string{recreated}, offers: scaling.ChartOptions{FixedCount: true}, want: scaling.Singleton},
		{name: "server in charge of others", objects: []string{strings.Replace(plain, "name: app", "name: app-master", 1), service, budget}, want: scaling.Unproven, reason: "its name suggests"},
		{name: "budget alone", objects: []string{plain, budget}, want: scaling.Unproven, reason: "no Service"},
		{name: "controller under a budget", objects: []string{plain, service, budget, watcher}, want: scaling.Unproven, reason: "watches"},
		{name: "webhook under a budget", objects: []string{plain, service, budget, watcher, webhook}, want: scaling.Safe, reason: "apiserver"},
	} {
		t.Run(test.name, func(t *testing.T) {
			objects, err := manifest.Parse("test", []byte(strings.Join(test.objects, "\n---\n")))
			if err != nil {
				t.Fatal(err)
			}
			set, err := workload.Read(objects, "shop")
			if err != nil {
				t.Fatal(err)
			}
			got := scaling.Release{Set: set, Objects: objects}.Judge(set.Workloads[0], test.offers)
			if got.Safety != test.want || !strings.Contains(got.Reason, test.reason) {
				t.Errorf("got %+v, want safety %d with %q", got, test.want, test.reason)
			}
		})
	}
}
