package fit_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

const (
	scaler = "---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {maxReplicas: 5, scaleTargetRef: {kind: Deployment, name: web}}}\n"
	claim  = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}\n"
	mount  = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	term   = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}"
	apart  = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + term + "]}}"
	spread = "{podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: " + term + "}]}}"
	pod    = "Deployment/web spec template spec "
)

func deployment(replicas, podFields string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %s, selector: {matchLabels: {app: web}},
  template: {metadata: {annotations: null, labels: {app: web}}, spec: {containers: [{name: c}], %s}}}}
`, replicas, podFields)
}

func statefulSet(replicas, podFields string) string {
	return strings.Replace(deployment(replicas, podFields), "Deployment", "StatefulSet", 1)
}

func budget(spec string) string {
	return "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: own}, spec: {selector: {matchLabels: {app: web}}, " + spec + "}}\n"
}

func service(name, spec string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func parse(t *testing.T, text string) []*manifest.Object {
	t.Helper()
	objects, err := manifest.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestApply(t *testing.T) {
	worker := strings.NewReplacer("name: web", "name: worker", "labels: {app: web}", "labels: {app: web, role: worker}").Replace(deployment("1", ""))
	elected := strings.Replace(deployment("1", ""), "name: c", "name: c, args: [--leader-elect]", 1)
	database := strings.ReplaceAll(deployment("1", ""), "web", "db")
	for name, test := range map[string]struct {
		manifests, flag  string
		profile, version string
		// want maps "Kind/name field field" to YAML, in which null is absent.
		want map[string]string
		err  string
	}{
		"two replicas, a budget and spreading": {manifests: deployment("1", ""), want: map[string]string{
			"Deployment/web spec replicas":    "2",
			"PodDisruptionBudget/web spec":    "{maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: web}}}",
			pod + "affinity":                  spread,
			pod + "topologySpreadConstraints": "[{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}]",
		}},
		"one replica and no budget on one node": {manifests: deployment("3", "") + budget("minAvailable: 1"), profile: "SingleReplica", want: map[string]string{
			"Deployment/web spec replicas": "1", "PodDisruptionBudget/own": "null", "PodDisruptionBudget/web": "null", pod + "affinity": "null",
		}},
		"a larger count and a working budget stay": {manifests: deployment("5", "") + budget("minAvailable: 3"), version: "1.26", want: map[string]string{
			"Deployment/web spec replicas": "5", "PodDisruptionBudget/web": "null",
			"PodDisruptionBudget/own spec": "{minAvailable: 3, selector: {matchLabels: {app: web}}}",
		}},
		"a blocking budget is opened": {manifests: deployment("1", "") + budget("minAvailable: 100%"), want: map[string]string{
			"PodDisruptionBudget/own spec minAvailable": "null", "PodDisruptionBudget/own spec maxUnavailable": "1",
		}},
		"a budget that covers others is not touched": {manifests: deployment("1", "") + worker + budget("minAvailable: 1"), profile: "SingleReplica", want: map[string]string{
			"PodDisruptionBudget/own spec minAvailable": "1",
		}},
		"a new budget covers no others": {manifests: deployment("1", "") + worker, want: map[string]string{
			"PodDisruptionBudget/web spec selector matchExpressions": "[{key: role, operator: NotIn, values: [worker]}]",
			"Deployment/worker spec replicas":                        "1",
		}},
		"an autoscaled count": {manifests: deployment("null", "") + scaler, want: map[string]string{
			"Deployment/web spec replicas": "null", "PodDisruptionBudget/web spec maxUnavailable": "1",
		}},
		"a deliberate zero": {manifests: deployment("0", ""), want: map[string]string{"Deployment/web spec replicas": "0", "PodDisruptionBudget/web": "null"}},
		"anti-affinity that can be met stays": {manifests: deployment("2", apart), profile: "DualReplica", want: map[string]string{
			pod + "affinity": strings.TrimPrefix(apart, "affinity: "), "Deployment/web spec strategy": "{rollingUpdate: {maxUnavailable: 1}}",
		}},
		"anti-affinity that cannot is preferred": {manifests: deployment("4", apart), want: map[string]string{pod + "affinity": spread, "Deployment/web spec replicas": "4"}},
		"a ReadWriteOnce claim":                  {manifests: deployment("1", mount) + claim, err: "Deployment/web: its replicas would share the ReadWriteOnce claim data"},
		"a claim from elsewhere":                 {manifests: deployment("1", mount), err: "may be ReadWriteOnce"},
		"a claim on one node":                    {manifests: deployment("1", mount) + claim, profile: "SingleReplica", want: map[string]string{"Deployment/web spec replicas": "1"}},
		"a ReadWriteMany claim":                  {manifests: deployment("1", mount) + strings.Replace(claim, "Once", "Many", 1), want: map[string]string{"Deployment/web spec replicas": "2"}},
		"no match":                               {manifests: deployment("1", ""), flag: "replicas=Deployment/wbe", err: "the chart renders Deployment/web"},
		"the wrong kind":                         {manifests: service("s", ""), flag: "replicas=Service/s", err: "it is for Deployments"},

		"a wildcard scales what is safe": {manifests: elected + database, flag: "replicas=Deployment/*", want: map[string]string{
			"Deployment/web spec replicas": "2", "Deployment/db spec replicas": "1", "PodDisruptionBudget/db": "null",
		}},
		"a wildcard passes over a claim": {manifests: deployment("1", mount) + claim, flag: "replicas=Deployment/w*", want: map[string]string{"Deployment/web spec replicas": "1"}},
		"a name forces it":               {manifests: database, flag: "replicas=*/db", want: map[string]string{"Deployment/db spec replicas": "2"}},

		"disruption gives a StatefulSet a budget and spreading": {manifests: statefulSet("3", ""), flag: "disruption=StatefulSet/web", want: map[string]string{
			"StatefulSet/web spec replicas":               "3",
			"StatefulSet/web spec template spec affinity": spread,
			"PodDisruptionBudget/web spec":                "{maxUnavailable: 1, selector: {matchLabels: {app: web}}}",
		}},
		"disruption on one node": {manifests: statefulSet("3", apart) + budget("minAvailable: 2"), flag: "disruption=*/*", profile: "SingleReplica", want: map[string]string{
			"StatefulSet/web spec replicas": "3", "StatefulSet/web spec template spec affinity": spread, "PodDisruptionBudget/own": "null",
		}},
		"disruption keeps a budget for a quorum": {manifests: statefulSet("3", "") + budget("minAvailable: 2"), flag: "disruption=*/*", want: map[string]string{
			"PodDisruptionBudget/own spec": "{minAvailable: 2, selector: {matchLabels: {app: web}}}",
		}},
		"disruption opens the budget of a single replica": {manifests: statefulSet("1", "") + budget("minAvailable: 1"), flag: "disruption=*/*", want: map[string]string{
			"StatefulSet/web spec replicas": "1", "PodDisruptionBudget/own spec maxUnavailable": "1",
		}},
		"disruption adds nothing to a single replica": {manifests: deployment("1", ""), flag: "disruption=*/*", want: map[string]string{
			"Deployment/web spec replicas": "1", "PodDisruptionBudget/web": "null", pod + "affinity": "null",
		}},

		"evictable": {manifests: deployment("1", "tolerations: [{operator: Exists}, {key: gpu, operator: Exists}]"), flag: "evictable=*/web", want: map[string]string{
			pod + "tolerations": "[{key: gpu, operator: Exists}]",
			"Deployment/web spec template metadata annotations": `{cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}`,
		}},
		"traffic": {
			manifests: service("a", "") + service("headless", "clusterIP: None") + service("own", "trafficDistribution: PreferSameNode"),
			flag:      "trafficDistribution=Service/*", profile: "MultiZone", want: map[string]string{
				"Service/a spec trafficDistribution": "PreferSameZone", "Service/headless spec trafficDistribution": "null", "Service/own spec trafficDistribution": "PreferSameNode",
			}},
		"traffic on an older apiserver": {manifests: service("a", "trafficDistribution: PreferSameZone"), flag: "trafficDistribution=Service/a", profile: "MultiZone", version: "1.32",
			want: map[string]string{"Service/a spec trafficDistribution": "PreferClose"}},
		"traffic in one zone": {manifests: service("a", ""), flag: "trafficDistribution=Service/a", want: map[string]string{"Service/a spec": "{}"}},
		"proxy": {manifests: deployment("1", "initContainers: [{name: i, env: [{name: NO_PROXY, value: own}, {name: HTTPS_PROXY}]}]"), flag: "proxy=Deployment/web", want: map[string]string{
			pod + "containers":     "[{name: c, env: [{name: HTTPS_PROXY, value: 'http://u:$$(p)@proxy'}, {name: NO_PROXY, value: .svc}]}]",
			pod + "initContainers": "[{name: i, env: [{name: NO_PROXY, value: own}, {name: HTTPS_PROXY, value: 'http://u:$$(p)@proxy'}]}]",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			facts, err := topology.Load(cmp.Or(test.profile, "HighlyAvailable"), test.version)
			if err != nil {
				t.Fatal(err)
			}
			facts.OpenShift.Proxy = topology.Proxy{HTTPSProxy: "http://u:$(p)@proxy", NoProxy: ".svc"}
			rule, err := fit.ParseFlag(cmp.Or(test.flag, "replicas=Deployment/web"))
			if err != nil {
				t.Fatal(err)
			}
			given := parse(t, test.manifests)
			fitted, err := fit.Apply(given, []fit.Rule{rule}, fit.Cluster{Facts: facts})
			if err != nil || test.err != "" {
				if err == nil || test.err == "" || !strings.Contains(err.Error(), test.err) {
					t.Fatalf("got error %v, want %q", err, test.err)
				}
				return
			}
			for path, want := range test.want {
				expect(t, fitted, path, want)
			}
			if d := gocmp.Diff(parse(t, test.manifests), given); d != "" {
				t.Errorf("the given objects changed: %s", d)
			}
			again, err := fit.Apply(fitted, []fit.Rule{rule}, fit.Cluster{Facts: facts})
			if d := gocmp.Diff(fitted, again); d != "" || err != nil {
				t.Errorf("fitting twice: %v %s", err, d)
			}
		})
	}
}

func expect(t *testing.T, objects []*manifest.Object, path, want string) {
	t.Helper()
	words := strings.Fields(path)
	var value any
	if i := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.ID().String() == words[0] }); i >= 0 {
		value = objects[i].Field(words[1:]...)
	}
	if d := gocmp.Diff(parse(t, "{apiVersion: v1, kind: K, value: "+want+"}")[0].Field("value"), value); d != "" {
		got, _ := yaml.Marshal(value)
		t.Errorf("%s is %s%s", path, got, d)
	}
}

func TestAWildcardSaysWhatItPassesOver(t *testing.T) {
	facts, err := topology.Load("HighlyAvailable", "")
	if err != nil {
		t.Fatal(err)
	}
	var warnings []string
	objects := parse(t, deployment("1", "")+strings.ReplaceAll(deployment("1", ""), "web", "db"))
	rules := []fit.Rule{{Target: "Deployment/*", With: []fit.Adjustment{fit.Replicas}}, {Target: "Deployment/web", With: []fit.Adjustment{fit.Replicas}}}
	fitted, err := fit.Apply(objects, rules, fit.Cluster{Facts: facts, Warn: func(warning string) { warnings = append(warnings, warning) }})
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "passes over Deployment/db: it shows no leader election") {
		t.Fatalf("got %q, %v", warnings, err)
	}
	expect(t, fitted, "Deployment/web spec replicas", "2")
}

func TestEvictableLeavesANode(t *testing.T) {
	node := func(pool string, taints ...string) corev1.Node {
		n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"pool": pool}}}
		for _, key := range taints {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
		return n
	}
	for name, test := range map[string]struct {
		nodes    []corev1.Node
		tolerate []corev1.Toleration
		refused  bool
	}{
		"its only node is tainted":    {nodes: []corev1.Node{node("a", "infra"), node("b")}, refused: true},
		"the taint is tolerated":      {nodes: []corev1.Node{node("a", "infra")}, tolerate: []corev1.Toleration{{Key: "infra", Operator: corev1.TolerationOpExists}}},
		"its only node is cordoned":   {nodes: []corev1.Node{node("a", corev1.TaintNodeUnschedulable)}},
		"its pool has scaled to zero": {nodes: []corev1.Node{node("b")}},
	} {
		_, err := fit.Apply(parse(t, deployment("1", "nodeSelector: {pool: a}, tolerations: [{operator: Exists}]")),
			[]fit.Rule{{Target: "Deployment/web", With: []fit.Adjustment{fit.Evictable}, Tolerate: test.tolerate}},
			fit.Cluster{Nodes: func() ([]corev1.Node, error) { return test.nodes, nil }})
		if (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), "add {key: infra, operator: Exists}") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestParseFlagNamesTheMistake(t *testing.T) {
	for flag, want := range map[string]string{
		"Deployment/web":         "must be WHAT=Kind/name",
		"replicas=web":           "must be Kind/name",
		"replica=Deployment/web": `unknown adjustment "replica"`,
	} {
		if _, err := fit.ParseFlag(flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
