package health

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/base/text"
)

const isNew = "Progressing: it has no status yet"

// cond writes a condition. A generation of 0 is left out.
func cond(name, status string, generation int, message string) string {
	if generation == 0 {
		return fmt.Sprintf("{type: %s, status: '%s', message: '%s'}", name, status, message)
	}
	return fmt.Sprintf("{type: %s, status: '%s', message: '%s', observedGeneration: %d}", name, status, message, generation)
}

func conds(list ...string) string { return "conditions: [" + strings.Join(list, ", ") + "]" }

func withStatus(fields ...string) string { return "status: {" + strings.Join(fields, ", ") + "}" }

func TestShippedRulesAreInTheUsersFormAndInTheDocs(t *testing.T) {
	var exprs []Expr
	if err := text.UnmarshalStrict("rules.yaml", rulesYAML, &exprs); err != nil {
		t.Fatal(err)
	}
	judgeOf(t, exprs...)
	page, err := os.ReadFile("../../../docs/health.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, expr := range exprs {
		if !strings.Contains(string(page), expr.Kind) || !strings.Contains(string(page), expr.GroupKind().Group) {
			t.Errorf("docs/health.md does not list %s", expr.GroupKind())
		}
	}
}

func TestArgoRollouts(t *testing.T) {
	const (
		canary = "spec: {strategy: {canary: {steps: [{setWeight: 20}, {pause: {duration: 1m}}, {pause: {}}]}}}, "
		seen   = "observedGeneration: '2'"
		abort  = "abort: true, phase: Degraded, message: 'RolloutAborted: Rollout aborted update to revision 2'"
		atStep = "phase: Paused, message: CanaryPauseStep, pauseConditions: [{reason: CanaryPauseStep}], currentStepIndex: "
		atSwap = "phase: Paused, message: BlueGreenPause, pauseConditions: [{reason: BlueGreenPause}]"
	)
	check(t, &Judge{}, "argoproj.io/v1alpha1 Rollout", []row{
		{"new", canary, isNew},
		{"stale", canary + withStatus("observedGeneration: '1', phase: Healthy"), notSeen},
		{"stale abort", canary + withStatus("observedGeneration: '1'", abort), notSeen},
		{"progressing", canary + withStatus(seen, "phase: Progressing, message: more replicas need to be updated"), "Progressing: Progressing: more replicas"},
		{"healthy", canary + withStatus(seen, "phase: Healthy"), "Healthy"},
		{"aborted", canary + withStatus(seen, abort), "Failed for good: Degraded: RolloutAborted"},
		{"aborted, with its template elsewhere", "spec: {workloadRef: {name: web}}, " + withStatus(seen, abort), "Progressing: Degraded"},
		{"without its Service", canary + withStatus(seen, "phase: Degraded, message: 'InvalidSpec: service web not found'"), "Progressing: Degraded: InvalidSpec"},
		{"timed pause", canary + withStatus(seen, atStep+"1"), "Progressing: Paused"},
		{"pause for a person", canary + withStatus(seen, atStep+"2"), "Healthy"},
		{"timed promotion", "spec: {strategy: {blueGreen: {autoPromotionSeconds: 30}}}, " + withStatus(seen, atSwap), "Progressing: Paused"},
		{"promotion by a person", "spec: {strategy: {blueGreen: {autoPromotionEnabled: false}}}, " + withStatus(seen, atSwap), "Healthy"},
		{"inconclusive", canary + withStatus(seen, "phase: Paused, pauseConditions: [{reason: InconclusiveAnalysisRun}]"), "Progressing: Paused"},
		{"paused", "spec: {paused: true}, " + withStatus(seen, "phase: Paused, message: manually paused"), "Unknown: spec.paused is set"},
	})
}

func TestCertManager(t *testing.T) {
	missing := cond("Ready", "False", 2, "Secret does not exist")
	check(t, &Judge{}, "cert-manager.io/v1 Certificate", []row{
		{"new", "", isNew},
		{"stale", withStatus(conds(cond("Ready", "True", 1, ""))), notSeen},
		{"stale, and issuing", withStatus(conds(cond("Ready", "True", 1, ""), cond("Issuing", "True", 2, ""))), "Progressing"},
		{"issuing", withStatus(conds(cond("Issuing", "True", 2, ""), missing)), "Progressing: not Ready: Secret does not exist"},
		{"issued", withStatus(conds(cond("Ready", "True", 2, ""))), "Healthy"},
		{"renewing", withStatus(conds(cond("Ready", "True", 2, ""), cond("Issuing", "True", 2, ""))), "Healthy"},
		// https://github.com/carvel-dev/kapp/issues/983
		{
			"failed, and to be retried", withStatus("failedIssuanceAttempts: 1", conds(cond("Issuing", "False", 2, "will be retried"), missing)),
			"Progressing: not Ready: Secret does not exist; not Issuing: will be retried",
		},
	})
	for _, kind := range []string{"Issuer", "ClusterIssuer"} {
		check(t, &Judge{}, "cert-manager.io/v1 "+kind, []row{
			{"new", "", isNew},
			{"stale", withStatus(conds(cond("Ready", "True", 1, ""))), notSeen},
			{"without its key", withStatus(conds(cond("Ready", "False", 2, "no key pair"))), "Progressing: not Ready: no key pair"},
			{"ready", withStatus(conds(cond("Ready", "True", 2, ""))), "Healthy"},
		})
	}
}

func TestCloudNativePG(t *testing.T) {
	const (
		spec    = "spec: {instances: 3, imageName: 'pg:17'}, "
		fine    = "phase: Cluster in healthy state"
		all     = "readyInstances: 3, image: 'pg:17'"
		dead    = "phase: Cluster is unrecoverable and needs manual intervention"
		asleep  = "conditions: [{type: cnpg.io/hibernation, status: 'True'}]"
		cluster = "postgresql.cnpg.io/v1 Cluster"
	)
	check(t, &Judge{}, cluster, []row{
		{"new", spec, isNew},
		{"before it grows", spec + withStatus(fine, "readyInstances: 2, image: 'pg:17'"), "Progressing"},
		{"before its new image", spec + withStatus(fine, "readyInstances: 3, image: 'pg:16'"), "Progressing"},
		{"starting", spec + withStatus("phase: Setting up primary"), "Progressing: Setting up primary"},
		{"healthy", spec + withStatus(fine, all), "Healthy"},
		{"healthy, from a catalog", "spec: {instances: 3}, " + withStatus(fine, all), "Healthy"},
		{"supervised", spec + withStatus("phase: Waiting for user action", all), "Healthy"},
		{"hibernated", "metadata: {annotations: {cnpg.io/hibernation: 'on'}}, " + spec + withStatus(fine, asleep), "Healthy"},
		{"waking", spec + withStatus(fine, asleep), "Progressing"},
		{"unrecoverable, perhaps before this spec", spec + withStatus(dead), "Failed: Cluster is unrecoverable"},
	})
	if got := new(Judge).Verdict(at(t, cluster, 1, spec+withStatus(dead)), Hints{}); !got.Final {
		t.Errorf("unrecoverable from the start: %s", summary(got))
	}
	check(t, &Judge{}, "postgresql.cnpg.io/v1 Database", []row{
		{"new", "", isNew},
		{"stale", withStatus("applied: true, observedGeneration: 1"), notSeen},
		{"refused", withStatus("applied: false, message: no such role"), "Progressing: no such role"},
		{"applied", withStatus("applied: true, observedGeneration: 2"), "Healthy"},
	})
}

func TestExternalSecrets(t *testing.T) {
	ready, refused := conds(cond("Ready", "True", 0, "")), conds(cond("Ready", "False", 0, "could not get secret data"))
	old := withStatus(ready, "syncedResourceVersion: 1-5f3a")
	check(t, &Judge{}, "external-secrets.io/v1 ExternalSecret", []row{
		{"new", "spec: {}", isNew},
		{"stale", "spec: {refreshInterval: 1h}, " + old, "Progressing"},
		{"stale, and refreshed on change", "spec: {refreshInterval: 0s, refreshPolicy: OnChange}, " + old, "Progressing"},
		{"never refreshed", "spec: {refreshInterval: '0'}, " + old, "Healthy"},
		{"created once", "spec: {refreshPolicy: CreatedOnce}, " + old, "Healthy"},
		{"synced", "spec: {}, " + withStatus(ready, "syncedResourceVersion: 2-5f3a"), "Healthy"},
		{"failed, and to be retried", "spec: {}, " + withStatus(refused), "Progressing: not Ready: could not get secret data"},
	})
	for _, kind := range []string{"ClusterExternalSecret", "SecretStore", "ClusterSecretStore", "PushSecret"} {
		check(t, &Judge{}, "external-secrets.io/v1 "+kind, []row{
			{"new", "", isNew}, {"refused", withStatus(refused), "Progressing: not Ready"}, {"ready", withStatus(ready), "Healthy"},
		})
	}
}

func TestFlux(t *testing.T) {
	check(t, &Judge{}, "source.toolkit.fluxcd.io/v1 HelmRepository", []row{
		{"new", "spec: {}, status: {observedGeneration: -1}", notSeen},
		{"unreachable", "spec: {}, " + withStatus("observedGeneration: 2", conds(cond("Ready", "False", 2, "404"))), "Progressing: not Ready: 404"},
		{"fetched", "spec: {}, " + withStatus("observedGeneration: 2", conds(cond("Ready", "True", 2, ""))), "Healthy"},
		{"a registry", "spec: {type: oci}, status: {}", "Healthy"},
	})
}

func TestGatewayAPI(t *testing.T) {
	const group = "gateway.networking.k8s.io/v1 "
	accepted, waiting := cond("Accepted", "True", 2, ""), cond("Accepted", "Unknown", 0, "Waiting for controller")
	check(t, &Judge{}, group+"GatewayClass", []row{
		{"new", withStatus(conds(waiting)), "Progressing: not Accepted: Waiting for controller"},
		{"stale", withStatus(conds(cond("Accepted", "True", 1, ""))), notSeen},
		{"accepted", withStatus(conds(accepted)), "Healthy"},
	})
	check(t, &Judge{}, group+"Gateway", []row{
		{"new", withStatus(conds(waiting, cond("Programmed", "Unknown", 0, ""))), "Progressing: not Accepted: Waiting for controller"},
		{"stale", withStatus(conds(cond("Accepted", "True", 1, ""), cond("Programmed", "True", 1, ""))), notSeen},
		{"without an address", withStatus(conds(accepted, cond("Programmed", "False", 2, "no address"))), "Progressing: not Programmed: no address"},
		{"refused", withStatus(conds(cond("Accepted", "False", 2, "no valid listener"))), "Progressing: not Accepted: no valid listener"},
		{"programmed", withStatus(conds(accepted, cond("Programmed", "True", 2, ""))), "Healthy"},
	})

	parent := func(ref string, list ...string) string { return "{parentRef: {" + ref + "}, " + conds(list...) + "}" }
	route := func(refs string, parents ...string) string {
		return "spec: {parentRefs: [" + refs + "]}, status: {parents: [" + strings.Join(parents, ", ") + "]}"
	}
	for _, kind := range []string{"HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"} {
		check(t, &Judge{}, group+kind, []row{
			{"new", "spec: {parentRefs: [{name: a}]}", isNew},
			{"without parents", "spec: {}", "Healthy"},
			{"stale", route("{name: a}", parent("name: a", cond("Accepted", "True", 1, ""))), notSeen},
			{"accepted", route("{name: a}", parent("name: a, namespace: shop", accepted, cond("ResolvedRefs", "True", 2, ""))), "Healthy"},
			{"accepted by one of two", route("{name: a}, {name: b}", parent("name: a", accepted)), "Progressing"},
			{"accepted by a namesake", route("{name: a, namespace: edge}", parent("name: a", accepted)), "Progressing"},
			{"accepted by a listener", route("{name: a, sectionName: x}", parent("name: a, sectionName: x", accepted)), "Healthy"},
			{"accepted by another listener", route("{name: a, sectionName: x}", parent("name: a, sectionName: z", accepted)), "Progressing"},
			{"refused by a former parent", route("{name: a}", parent("name: b", cond("Accepted", "False", 1, "")), parent("name: a", accepted)), "Healthy"},
			{"refused", route("{name: a}", parent("name: a", cond("Accepted", "False", 2, "not allowed"))), "Progressing: not Accepted: not allowed"},
			{"without its backend", route("{name: a}", parent("name: a", accepted, cond("ResolvedRefs", "False", 2, "no Service"))), "Progressing: not ResolvedRefs: no Service"},
		})
	}
}

func TestKnative(t *testing.T) {
	for _, kind := range []string{"Service", "Configuration", "Route"} {
		check(t, &Judge{}, "serving.knative.dev/v1 "+kind, []row{
			// https://github.com/helm/helm/issues/32066
			{"new", "", isNew},
			{"stale", withStatus("observedGeneration: 1", conds(cond("Ready", "True", 0, ""))), notSeen},
			{"starting", withStatus("observedGeneration: 2", conds(cond("Ready", "Unknown", 0, "waiting for a Revision"))), "Progressing: not Ready: waiting"},
			{"crashing", withStatus("observedGeneration: 2", conds(cond("Ready", "False", 0, "Container failed"))), "Progressing: not Ready: Container failed"},
			{"ready", withStatus("observedGeneration: 2", conds(cond("Ready", "True", 0, ""))), "Healthy"},
		})
	}
}

func TestPrometheusOperator(t *testing.T) {
	const all, half = "replicas: 2, updatedReplicas: 2", "replicas: 2, updatedReplicas: 1"
	available, reconciled := cond("Available", "True", 2, ""), cond("Reconciled", "True", 2, "")
	for _, kind := range []string{"Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"} {
		check(t, &Judge{}, "monitoring.coreos.com/v1 "+kind, []row{
			{"new", "spec: {}", isNew},
			{"stale", "spec: {}, " + withStatus(all, conds(cond("Available", "True", 1, ""), cond("Reconciled", "True", 1, ""))), notSeen},
			{"starting", "spec: {}, " + withStatus(all, conds(cond("Available", "Degraded", 2, "pod 1 is unready"), reconciled)), "Progressing: not Available: pod 1"},
			{"rolling", "spec: {}, " + withStatus(half, conds(available, reconciled)), "Progressing"},
			{"OnDelete with old pods", "spec: {updateStrategy: {type: OnDelete}}, " + withStatus(half, conds(available, reconciled)), "Healthy"},
			{"rolled out", "spec: {}, " + withStatus(all, conds(available, reconciled)), "Healthy"},
			{"refused", "spec: {}, " + withStatus(all, conds(available, cond("Reconciled", "False", 2, "no Secret"))), "Progressing: not Reconciled: no Secret"},
			{"paused", "spec: {paused: true}", "Unknown: spec.paused is set"},
		})
	}
	check(t, &Judge{}, "monitoring.coreos.com/v1alpha1 PrometheusAgent", []row{{"a DaemonSet", "spec: {mode: DaemonSet}", "Healthy"}})
}
