package check_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/topology"
)

func TestRules(t *testing.T) {
	const (
		scaler  = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {minReplicas: 2, maxReplicas: 5, scaleTargetRef: {kind: Deployment, name: web}}}\n"
		claim   = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}\n"
		mount   = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
		scratch = "volumes: [{name: tmp, emptyDir: {}}]"
		service = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {trafficDistribution: PreferSameZone}}"

		ownClaim  = "volumeClaimTemplates: [{metadata: {name: data}}]"
		overZones = "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}]"
	)
	annotated := func(text, annotation string) string {
		return strings.Replace(text, "metadata: {labels", "metadata: {annotations: {cluster-autoscaler.kubernetes.io/"+annotation+"}, labels", 1)
	}
	inSystem := func(text string) string {
		return strings.ReplaceAll(text, "metadata: {name", "metadata: {namespace: kube-system, name")
	}
	api := func(version, kind string) string {
		return "---\n{apiVersion: " + version + ", kind: " + kind + ", metadata: {name: x}}\n"
	}
	inZones := func(operator, zones string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" +
			"{key: topology.kubernetes.io/zone, operator: " + operator + ", values: [" + zones + "]}]}]}}}"
	}
	type sample struct {
		manifests string
		// says is part of the message, or empty for no finding.
		says             string
		profile, version string
	}
	for rule, samples := range map[string][]sample{
		"budget-blocks-drain": {
			{manifests: deployment(1, "") + budget("b", "minAvailable: 1"), says: "minAvailable: 1 and 1 replica of Deployment/web"},
			{manifests: deployment(2, "") + budget("b", "minAvailable: 1")},
			{manifests: deployment(2, "") + budget("b", "minAvailable: 1"), profile: "SingleReplica", says: "no other node"},
			{manifests: deployment(3, "") + budget("b", "minAvailable: 67%"), says: "allows no eviction"},
			{manifests: deployment(3, "") + budget("b", "minAvailable: 66%")},
			{manifests: deployment(3, "") + budget("b", "maxUnavailable: 1%")},
			{manifests: budget("b", "minAvailable: 1, maxUnavailable: 1"), says: "both"},
			{manifests: budget("b", "maxUnavailable: 0")},
			{manifests: deployment(0, "") + budget("b", "minAvailable: 1")},
			{manifests: workload("Deployment", "web", "", "") + scaler + budget("b", "minAvailable: 1")},
			{manifests: deployment(1, "") + workload("StatefulSet", "db", "", "") + budget("b", "minAvailable: 1")},
			{manifests: deployment(1, "") + inSystem(budget("b", "minAvailable: 1"))},
			{manifests: workload("DaemonSet", "agent", "", "") + budget("b", "maxUnavailable: 0")},
		},
		"unhealthy-pods-block-drain": {
			{manifests: deployment(2, "") + budget("b", "maxUnavailable: 1"), says: "crash-loop"},
			{manifests: deployment(2, "") + budget("b", "maxUnavailable: 1"), version: "1.26"},
			{manifests: deployment(2, "") + budget("b", "maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow")},
			{manifests: workload("StatefulSet", "db", "replicas: 3", "") + budget("b", "maxUnavailable: 1")},
		},
		"cannot-schedule": {
			{manifests: deployment(4, apart), says: "4 replicas need 4, and the cluster has 3 nodes"},
			{manifests: deployment(3, apart), says: "a rollout"},
			{manifests: deployment(2, apart)},
			{manifests: workload("Deployment", "web", "replicas: 3, strategy: {type: Recreate}", apart)},
			{manifests: workload("StatefulSet", "db", "replicas: 3", apart)},
			{manifests: deployment(4, strings.Replace(apart, "app: web", "app: other", 1))},
			{manifests: deployment(4, strings.Replace(apart, "topologyKey", "namespaces: [other], topologyKey", 1))},
			{manifests: deployment(4, strings.Replace(apart, "kubernetes.io/hostname", "topology.kubernetes.io/zone", 1)), profile: "MultiZone", says: "3 zones"},
			{manifests: deployment(4, strings.Replace(apart, "kubernetes.io/hostname", "topology.kubernetes.io/zone", 1))},
			{manifests: workload("StatefulSet", "a", "replicas: 2", apart) + workload("StatefulSet", "b", "replicas: 2", apart), says: "needs 4 nodes"},
			{manifests: workload("DaemonSet", "agent", "", apart), profile: "SingleReplica"},
		},
		"tolerates-cordon": {
			{manifests: deployment(1, blanket), says: "cordoned"},
			{manifests: deployment(1, "tolerations: [{operator: Exists, effect: NoExecute}, {key: gpu, operator: Exists}]")},
			{manifests: workload("DaemonSet", "agent", "", blanket)},
		},
		"blocks-scale-down": {
			{manifests: deployment(1, scratch), says: "local storage (tmp)"},
			{manifests: deployment(1, "volumes: [{name: h, hostPath: {path: /x}}]"), says: "local storage (h)"},
			{manifests: deployment(1, "volumes: [{name: tmp, emptyDir: {medium: Memory}}]")},
			{manifests: annotated(deployment(1, scratch), `safe-to-evict: "true"`)},
			{manifests: annotated(deployment(1, scratch), "safe-to-evict-local-volumes: tmp")},
			{manifests: annotated(deployment(1, scratch), "safe-to-evict-local-volumes: other"), says: "(tmp)"},
			{manifests: deployment(1, scratch+`, nodeSelector: {node-role.kubernetes.io/control-plane: ""}`)},
			{manifests: inSystem(deployment(1, "")), says: "kube-system"},
			{manifests: inSystem(deployment(2, "") + budget("b", "maxUnavailable: 1"))},
		},
		"shared-volume": {
			{manifests: deployment(2, mount) + claim, says: "2 replicas share the ReadWriteOnce claim data"},
			{manifests: deployment(1, mount) + claim + scaler, says: "up to 5 replicas"},
			{manifests: deployment(1, mount) + claim},
			{manifests: deployment(2, mount) + strings.Replace(claim, "Once", "Many", 1)},
			{manifests: workload("StatefulSet", "db", "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}]", mount) + claim},
		},
		"not-spread": {
			{manifests: deployment(2, ""), says: "2 replicas"},
			{manifests: deployment(2, ""), profile: "SingleReplica"},
			{manifests: deployment(2, apart)},
			{manifests: deployment(2, "topologySpreadConstraints: [{topologyKey: z, labelSelector: {matchLabels: {app: web}}}]")},
			{manifests: deployment(2, "topologySpreadConstraints: [{topologyKey: z}]"), says: "2 replicas"},
		},
		"zone-loss": {
			{manifests: deployment(1, "nodeSelector: {topology.kubernetes.io/zone: east}"), profile: "MultiZone", says: "only in zone east"},
			{manifests: deployment(1, "nodeSelector: {topology.kubernetes.io/zone: east}")},
			{manifests: deployment(2, inZones("NotIn", "a, b")), profile: "MultiZone", says: "only in zone c"},
			{manifests: deployment(2, inZones("In", "east, west")), profile: "MultiZone"},
			{manifests: deployment(2, strings.Replace(apart, "podAntiAffinity", "podAffinity", 1)), profile: "MultiZone", says: "pod affinity"},
			{manifests: deployment(2, apart), profile: "MultiZone"},
			{manifests: workload("StatefulSet", "db", "replicas: 3, "+ownClaim, apart), profile: "MultiZone", says: "volumes keep them"},
			{manifests: workload("StatefulSet", "db", "replicas: 1, "+ownClaim, ""), profile: "MultiZone"},
			{manifests: workload("StatefulSet", "db", "replicas: 3, "+ownClaim, overZones) + budget("b", "maxUnavailable: 1"), profile: "MultiZone"},
			{manifests: workload("StatefulSet", "db", "replicas: 4", overZones) + budget("b", "maxUnavailable: 1"), profile: "MultiZone", says: "2 of its 4 members"},
			{manifests: workload("StatefulSet", "db", "replicas: 5", inZones("In", "a, b")) + budget("b", "minAvailable: 3"), profile: "MultiZone", says: "a quorum needs 3"},
			{manifests: workload("StatefulSet", "db", "replicas: 5", inZones("In", "a, b")) + budget("b", "minAvailable: 2"), profile: "MultiZone"},
		},
		"invalid": {
			{manifests: deployment(1, "securityContxt: {}"), says: "spec.template.spec.securityContxt: unknown field"},
			{manifests: deployment(1, "securityContxt: {}"), version: "1.60", says: "unknown field"},
			{manifests: deployment(1, "teleport: true"), version: "1.60"},
			{manifests: deployment(1, "hostnameOverride: a"), version: "1.29"},
			{manifests: workload("StatefulSet", "db", "", "hostAliases: [{}]"), version: "1.34", says: "hostAliases[0].ip: required"},
			{manifests: workload("StatefulSet", "db", "", "hostAliases: [{}]"), version: "1.29"},
		},
		"unsupported": {
			{manifests: deployment(1, "hostnameOverride: a"), version: "1.33", says: "1.33 has no field spec.template.spec.hostnameOverride; it is kept from 1.35"},
			{manifests: deployment(1, "hostnameOverride: a"), version: "1.34", says: "1.34 silently drops"},
			{manifests: deployment(1, "hostnameOverride: a"), version: "1.35"},
			{manifests: deployment(1, "resourceClaims: []"), version: "1.29"},
			{manifests: deployment(1, "resourceClaims: [{name: a, source: {}}]"), version: "1.34", says: "has no field spec.template.spec.resourceClaims[0].source"},
			{manifests: deployment(1, "initContainers: [{name: i, image: i, securityContext: {procMount: Default}}]"), version: "1.29"},
			{manifests: deployment(1, "initContainers: [{name: i, image: i, securityContext: {procMount: Unmasked}}]"), version: "1.29", says: "procMount"},
			{manifests: api("policy/v1beta1", "PodDisruptionBudget"), says: "removed in Kubernetes 1.25"},
			{manifests: api("policy/v1beta1", "PodDisruptionBudget"), version: "1.24"},
			{manifests: api("policy/v1beta1", "PodSecurityPolicy"), says: "removed in Kubernetes 1.25"},
			{manifests: api("autoscaling/v2beta2", "HorizontalPodAutoscaler"), version: "1.26", says: "removed"},
			{manifests: api("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"), version: "1.29", says: "only from Kubernetes 1.30"},
			{manifests: api("apps/v2", "Deployment"), says: "has no Deployment in apps/v2"},
			{manifests: api("monitoring.coreos.com/v1", "ServiceMonitor") + api("apiextensions.k8s.io/v1", "CustomResourceDefinition") + api("apiregistration.k8s.io/v1", "APIService")},
			{manifests: service, version: "1.33", says: "1.33 does not keep trafficDistribution: PreferSameZone"},
			{manifests: service, version: "1.34"},
		},
	} {
		for _, s := range samples {
			findings, err := check.Run(parse(t, s.manifests), profile(t, cmp.Or(s.profile, "HighlyAvailable"), s.version), check.Options{})
			if err != nil {
				t.Fatal(err)
			}
			i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Rule == rule })
			if (i >= 0) != (s.says != "") || i >= 0 && !strings.Contains(findings[i].Message, s.says) {
				t.Errorf("%s: want %q, got %+v for\n%s", rule, s.says, findings, s.manifests)
			}
		}
	}
}

func TestAClustersOwnListOfKindsDecides(t *testing.T) {
	facts := profile(t, "SingleReplica", "")
	facts.APIVersions = []string{"v1", "v1/Pod", "apiextensions.k8s.io/v1/CustomResourceDefinition"}
	findings, err := check.Run(parse(t, `
{apiVersion: a.example/v1, kind: Absent, metadata: {name: x}}
---
{apiVersion: a.example/v1, kind: Own, metadata: {name: x}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: x}, 
 spec: {group: a.example, scope: Cluster, names: {kind: Own, plural: owns}, versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object}}}]}}`), facts, check.Options{})
	if err != nil || len(findings) != 1 || findings[0].Object.Kind != "Absent" {
		t.Errorf("got %+v, %v", findings, err)
	}
}

func TestWaivers(t *testing.T) {
	annotated := strings.Replace(deployment(2, blanket), "{name: web}", "{name: web, annotations: {topoform.io/waive: 'shared-volume, not-spread'}}", 1)
	for want, waivers := range map[int][]check.Waiver{
		1: {{Target: "Deployment/other", Rules: []string{"tolerates-cordon"}}},
		0: {{Target: "Deployment/w*", Rules: []string{"tolerates-cordon"}}},
	} {
		findings, err := check.Run(parse(t, annotated), profile(t, "HighlyAvailable", ""), check.Options{Waivers: waivers})
		if err != nil || len(findings) != want {
			t.Errorf("with %v got %+v, %v", waivers, findings, err)
		}
	}
	if err := (check.Waiver{Target: "a/b", Rules: []string{"notspread"}}).Validate(); err == nil || !strings.Contains(err.Error(), `"not-spread"?`) {
		t.Errorf("got %v", err)
	}
}

func TestWarningsAreTheBlockingFindingsThatTheFactsAllow(t *testing.T) {
	objects := parse(t, deployment(4, apart+", "+blanket)+budget("b", "maxUnavailable: 1"))
	for want, facts := range map[string]*topology.Facts{
		"tolerates-cordon":                 nil,
		"cannot-schedule tolerates-cordon": profile(t, "HighlyAvailable", ""),
	} {
		var rules []string
		for _, finding := range check.Warnings(objects, facts, check.Options{}) {
			rules = append(rules, finding.Rule)
		}
		if got := strings.Join(rules, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFindingsHideTheSecretValuesThatTheyQuote(t *testing.T) {
	const secret = "decrypted-text"
	objects := parse(t, deployment(1, "nodeSelector: {topology.kubernetes.io/zone: "+secret+"}")+
		"---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], trafficDistribution: "+secret+"}}")
	findings, err := check.Run(objects, profile(t, "MultiZone", ""), check.Options{Secrets: []string{secret}})
	if err != nil || len(findings) != 2 {
		t.Fatalf("got %+v, %v", findings, err)
	}
	for _, finding := range findings {
		if !strings.HasSuffix(finding.Message, " ***") {
			t.Errorf("%s says %q", finding.Rule, finding.Message)
		}
	}
}

func TestAMalformedObjectIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		workload("Deployment", "web", `replicas: "2"`, ""): "Deployment/web.*replicas",
		budget("b", `minAvailable: "1"`):                   "PodDisruptionBudget/b.*without quotes",
	} {
		findings, err := check.Run(parse(t, text), profile(t, "SingleReplica", ""), check.Options{})
		object, cause, _ := strings.Cut(want, ".*")
		if err != nil || len(findings) != 1 || findings[0].Rule != "invalid" || findings[0].Source != "test.yaml" ||
			findings[0].Object.String() != object || !strings.Contains(findings[0].Message, cause) {
			t.Errorf("got %+v, %v, want %s", findings, err, want)
		}
	}
}

func TestAdviceGivesALoneReplicaNoSecond(t *testing.T) {
	for replicas, want := range map[int]string{1: "--fit disruption=Deployment/web", 2: "--fit replicas=Deployment/web"} {
		findings, err := check.Run(parse(t, deployment(replicas, "")+budget("b", "minAvailable: 1")), profile(t, "SingleReplica", ""), check.Options{})
		if err != nil || len(findings) == 0 || !strings.HasSuffix(findings[0].Fix, want) {
			t.Errorf("with %d: got %+v, %v; want the advice %s", replicas, findings, err, want)
		}
	}
}
