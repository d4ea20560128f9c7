package check_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/inspect/check"
)

func monitoring(kind, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: monitoring.coreos.com/v1, kind: %s, metadata: {name: main}, spec: {%s}}\n", kind, spec)
}

func budgetOn(labels, spec string) string {
	return strings.Replace(budget("b", spec), "app: web", labels, 1)
}

// fleetCRD keeps its count at spec.size.
const fleetCRD = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: fleets.a.example},
 spec: {group: a.example, scope: Namespaced, names: {kind: Fleet, plural: fleets}, versions: [{name: v1, served: true,
   subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}},
   schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {size: {type: integer}}}}}}}]}}
`

func fleet(spec string) string {
	return "---\n{apiVersion: a.example/v1, kind: Fleet, metadata: {name: web}, spec: {" + spec + "}}\n"
}

func TestCustomResourcesThatStandForPods(t *testing.T) {
	const (
		keepOne  = "minAvailable: 1"
		claimed  = "storage: {volumeClaimTemplate: {}}, "
		selector = "selector: {matchLabels: {app: web}}"
		web      = "podMetadata: {labels: {app: web}}, "
		scaler   = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {minReplicas: 2, maxReplicas: 5, scaleTargetRef: {apiVersion: %s}}}\n"
	)
	template := func(pod string) string {
		return "template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c}], " + pod + "}}"
	}
	apartInShard := strings.Replace(apart, "topologyKey", "matchLabelKeys: [operator.prometheus.io/shard], topologyKey", 1)
	for name, c := range map[string]struct {
		manifests, crds, profile string
		// rules are all that find something. says is part of a finding or of a gap.
		rules, says string
	}{
		"a Prometheus on the only node": {
			manifests: monitoring("Prometheus", claimed+"replicas: 2") + budgetOn("operator.prometheus.io/name: main, app.kubernetes.io/name: prometheus", keepOne),
			profile:   "SingleReplica", rules: "budget-blocks-drain", says: "no other node to move to; render no budget on a single node, or use --fit disruption=Prometheus/main",
		},
		"an agent":        {manifests: monitoring("PrometheusAgent", claimed) + budgetOn("app.kubernetes.io/name: prometheus-agent", keepOne), rules: "budget-blocks-drain"},
		"an Alertmanager": {manifests: monitoring("Alertmanager", claimed) + budgetOn("alertmanager: main", keepOne), rules: "budget-blocks-drain"},
		"a ruler":         {manifests: monitoring("ThanosRuler", claimed) + budgetOn("thanos-ruler: main", keepOne), rules: "budget-blocks-drain"},
		"an agent on every node": {
			manifests: monitoring("PrometheusAgent", "mode: DaemonSet, "+blanket) + budgetOn("app.kubernetes.io/instance: main", keepOne),
		},
		"the operator's labels win": {
			manifests: monitoring("Alertmanager", claimed+"podMetadata: {labels: {alertmanager: x}}") + budgetOn("alertmanager: x", keepOne), says: "selects no running",
		},
		"a budget counts every shard": {manifests: monitoring("Prometheus", claimed+"shards: 2") + budgetOn("prometheus: main", keepOne)},
		"a budget for one shard": {
			manifests: monitoring("Prometheus", claimed+"shards: 2") + budgetOn(`operator.prometheus.io/shard: "1"`, keepOne), rules: "budget-blocks-drain",
		},
		"shards that repel each other": {
			manifests: monitoring("Prometheus", claimed+web+"shards: 2, replicas: 2, "+apart), rules: "cannot-schedule", says: "among Prometheus/main needs 4 nodes",
		},
		"shards that share nodes": {manifests: monitoring("Prometheus", claimed+web+"shards: 2, replicas: 2, "+apartInShard)},
		"too many shards":         {manifests: monitoring("Prometheus", "shards: 2000000000"), says: "more than 100 shards"},
		"an autoscaler of shards": {
			manifests: monitoring("Prometheus", claimed) + fmt.Sprintf(scaler, "monitoring.coreos.com/v1, kind: Prometheus, name: main"),
		},
		"the default storage":  {manifests: monitoring("Prometheus", "shards: 3"), rules: "blocks-scale-down", says: "prometheus-main-db"},
		"storage in memory":    {manifests: monitoring("Prometheus", "storage: {emptyDir: {medium: Memory}}")},
		"volumes in one zone":  {manifests: monitoring("Alertmanager", claimed+"replicas: 3"), profile: "MultiZone", rules: "not-spread zone-loss"},
		"a blanket toleration": {manifests: monitoring("ThanosRuler", claimed+blanket), rules: "tolerates-cordon"},
		"the host's network":   {manifests: monitoring("Prometheus", claimed+"replicas: 4, hostNetwork: true"), rules: "cannot-schedule", says: "port 9090"},
		"a selector to fill in": {
			manifests: monitoring("Prometheus", claimed+"replicas: 2, topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, additionalLabelSelectors: OnShard}]"),
			profile:   "MultiZone",
		},

		"a template": {
			manifests: fleet("size: 4, "+template(apart+", "+blanket)) + fleetCRD, rules: "cannot-schedule tolerates-cordon",
		},
		"a CRD from elsewhere": {
			manifests: fleet("size: 1, "+template("")) + budget("b", keepOne), crds: fleetCRD, rules: "budget-blocks-drain unhealthy-pods-block-drain",
		},
		"no CRD": {manifests: fleet("size: 1, "+template("")) + budget("b", keepOne), says: "selects no running"},
		"a default count": {
			manifests: fleet(template("")), crds: strings.Replace(fleetCRD, "integer", "integer, default: 2", 1), rules: "not-spread",
		},
		"an autoscaler's count": {manifests: fleet(template("")) + fmt.Sprintf(scaler, "a.example/v1, kind: Fleet, name: web"), crds: fleetCRD, rules: "not-spread"},
		"no count":              {manifests: fleet(template("")) + budget("b", keepOne), crds: fleetCRD, says: "leaves spec.size to its controller"},
		"only a selector": {
			manifests: fleet("size: 2, "+selector) + budget("b", "minAvailable: 2"), crds: fleetCRD, rules: "budget-blocks-drain", says: "no labelled pod template",
		},
		"a template that only resembles a pod's": {
			manifests: fleet("size: 1, " + template("volumes: {data: 1Gi}")), crds: fleetCRD, says: "no labelled pod template",
		},
		"a template of machines": {
			manifests: fleet("size: 1, template: {spec: {machineType: small}}, "+selector) + budgetOn("", keepOne), crds: fleetCRD, says: "no labelled pod template",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := check.Read(parse(t, c.manifests), check.Options{CRDs: parse(t, c.crds)})
			if err != nil {
				t.Fatal(err)
			}
			facts := profile(t, cmp.Or(c.profile, "HighlyAvailable"), "")
			var rules, said []string
			for _, finding := range m.Findings(facts) {
				rules, said = append(rules, finding.Rule), append(said, finding.Message+"; "+finding.Fix)
			}
			for _, gap := range m.Gaps(facts) {
				said = append(said, gap.Why)
			}
			if !slices.Equal(rules, strings.Fields(c.rules)) || !strings.Contains(strings.Join(said, "\n"), c.says) {
				t.Errorf("got %v, want %q saying %q:\n%s", rules, c.rules, c.says, strings.Join(said, "\n"))
			}
		})
	}
}
