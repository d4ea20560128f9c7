package effect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// change takes documents in which <a|b> is a before the change and b after it.
func change(t *testing.T, documents ...string) effect.Change {
	t.Helper()
	var states [2][]*manifest.Object
	for side := range states {
		var text strings.Builder
		for part := range strings.SplitSeq(strings.Join(documents, "\n---\n"), "<") {
			if choice, rest, found := strings.Cut(part, ">"); found {
				part = strings.Split(choice, "|")[side] + rest
			}
			text.WriteString(part)
		}
		var err error
		states[side], err = manifest.Parse("test", []byte(text.String()))
		if err != nil {
			t.Fatal(err)
		}
	}
	return effect.Change{Before: states[0], After: states[1], Offline: true}
}

func workload(kind, spec, pod, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {%s
  template: {metadata: {labels: {app: web}}, spec: {%s containers: [{%s name: main}]}}}}`, kind, spec, pod, container)
}

func annotated(workload, annotation string) string {
	return strings.Replace(workload, "labels: {app: web}}", "annotations: {"+annotation+"}}", 1)
}

func names(effects []effect.Effect) string {
	var all []string
	for _, e := range effects {
		all = append(all, string(e.Name))
	}
	return strings.Join(all, " ")
}

const (
	newImage = "image: <a|b>,"
	config   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: conf, namespace: default}, data: {same: x, moves: <a|b>}}"
	envFrom  = "envFrom: [{configMapRef: {name: conf}}],"
	volume   = "volumes: [{name: v, configMap: {name: conf}}],"
	mounted  = "volumeMounts: [{name: v, mountPath: /c}],"
)

func key(name string) string {
	return "env: [{name: A, valueFrom: {configMapKeyRef: {name: conf, key: " + name + "}}}],"
}

func subPath(path string) string {
	return "volumeMounts: [{name: v, mountPath: /c, subPath: " + path + "}],"
}

func TestOnPods(t *testing.T) {
	web := func(spec, pod, container string) string { return workload("Deployment", spec, pod, container) }
	const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}}]}},"
	for name, test := range map[string]struct {
		objects []string
		// single and many are the effects on one node and on several.
		single, many string
	}{
		"defaults that are spelt out": {objects: []string{web("", "<|restartPolicy: Always, tolerations: [],>",
			"image: a:1, <|imagePullPolicy: IfNotPresent,> ports: [{containerPort: 80<|, protocol: TCP>}], resources: {limits: {cpu: <0.5|500m>}},")}},
		"more replicas":            {objects: []string{web("replicas: <1|3>,", "", "")}},
		"no pods before":           {objects: []string{web("replicas: <0|1>,", "", newImage)}},
		"no pods after":            {objects: []string{web("replicas: <1|0>,", "", newImage)}},
		"a pause":                  {objects: []string{web("paused: true,", "", newImage)}},
		"OnDelete":                 {objects: []string{workload("StatefulSet", "updateStrategy: {type: OnDelete},", "", newImage)}},
		"a partition above all":    {objects: []string{workload("StatefulSet", "updateStrategy: {rollingUpdate: {partition: 1}},", "", newImage)}},
		"a hook":                   {objects: []string{strings.Replace(web("", "", newImage), "name: web", "name: web, annotations: {helm.sh/hook: pre-upgrade}", 1)}},
		"a malformed workload":     {objects: []string{web("replicas: many,", "", newImage)}},
		"a mask for a struct":      {[]string{web("", "", newImage+"resources: '***',")}, "restarts", "restarts"},
		"a DaemonSet":              {[]string{workload("DaemonSet", "", "", newImage)}, "outage restarts", "restarts"},
		"a DaemonSet with a surge": {[]string{workload("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}},", "", newImage)}, "restarts", "restarts"},
		"no surge, and a share":    {[]string{web("strategy: {rollingUpdate: {maxSurge: 0}},", "", newImage)}, "outage restarts", "outage restarts"},
		"all unavailable":          {[]string{web("replicas: 4, strategy: {rollingUpdate: {maxUnavailable: 100%}},", "", newImage)}, "outage restarts", "outage restarts"},
		"a new selector":           {[]string{web("selector: {matchLabels: {<|app: web>}},", "", "")}, "outage restarts", "outage restarts"},
		"no room for the surge":    {[]string{web("", apart, newImage)}, "cannot-schedule restarts", "restarts"},
		"an autoscaler's minimum": {[]string{workload("StatefulSet", "", "", newImage),
			"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {minReplicas: 2, scaleTargetRef: {kind: StatefulSet, name: web}}}"},
			"restarts", "restarts"},

		"all variables":                  {[]string{config, web("", "", envFrom)}, "stale-config", "stale-config"},
		"one variable":                   {[]string{config, web("", "", key("moves"))}, "stale-config", "stale-config"},
		"another variable":               {objects: []string{config, web("", "", key("same"))}},
		"a volume":                       {objects: []string{config, web("", volume, mounted)}},
		"a subPath":                      {[]string{config, web("", volume, subPath("moves"))}, "stale-config", "stale-config"},
		"another subPath":                {objects: []string{config, web("", volume, subPath("same"))}},
		"a renamed item":                 {[]string{config, web("", "volumes: [{name: v, projected: {sources: [{configMap: {name: conf, items: [{key: moves, path: d/f}]}}]}}],", subPath("d"))}, "stale-config", "stale-config"},
		"an init container's volume":     {[]string{config, web("", volume+"initContainers: [{"+mounted+"name: copy}],", "")}, "stale-config", "stale-config"},
		"a sidecar's volume":             {objects: []string{config, web("", volume+"initContainers: [{"+mounted+"name: side, restartPolicy: Always}],", "")}},
		"another namespace":              {objects: []string{strings.Replace(config, "default", "other", 1), web("", "", envFrom)}},
		"a restart anyway":               {[]string{config, web("", "", envFrom+newImage)}, "restarts", "restarts"},
		"a restart that waits for users": {[]string{config, workload("DaemonSet", "updateStrategy: {type: OnDelete},", "", envFrom+newImage)}, "stale-config", "stale-config"},
		"a masked checksum":              {[]string{config, annotated(web("", "", envFrom), "checksum/config: '***'")}, "restarts", "restarts"},
		"a masked checksum of a Secret":  {[]string{config, annotated(web("", "", envFrom), "checksum/secret: '***'")}, "stale-config", "stale-config"},
		"a Job":                          {objects: []string{config, strings.Replace(workload("Job", "", "", envFrom), "apps/", "batch/", 1)}},

		"a ConfigMap that leaves":    {[]string{"<|#>" + config, web("", "", envFrom)}, "missing-reference", "missing-reference"},
		"a key that is not there":    {[]string{config, web("", "", key("<same|sane>"))}, "missing-reference restarts", "missing-reference restarts"},
		"a key that leaves":          {[]string{"{apiVersion: v1, kind: ConfigMap, metadata: {name: conf}, data: {<a: b,|> c: d}}", web("", "", key("a"))}, "missing-reference stale-config", "missing-reference stale-config"},
		"a key that never was there": {objects: []string{config, web("", "", key("filled-in"))}},
	} {
		t.Run(name, func(t *testing.T) {
			c := change(t, test.objects...)
			for profile, want := range map[string]string{"SingleReplica": test.single, "HighlyAvailable": test.many} {
				var err error
				c.Facts, err = topology.Load(profile, "")
				if err != nil {
					t.Fatal(err)
				}
				if got := effect.OnPods(c); names(got) != want {
					t.Errorf("on %s got %v, want %q", profile, got, want)
				}
				if got := effect.MissingReferences(c); (len(got) > 0) != strings.Contains(want, "missing-reference") {
					t.Errorf("on %s MissingReferences got %v, want that part of %q", profile, got, want)
				}
			}
		})
	}
}

func TestARestartSaysWhy(t *testing.T) {
	web := workload("StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}},", "<|hostNetwork: true,>", newImage+"args: [<a|b>],")
	const want = "[StatefulSet/web: its pod template changes: image of main, args of main, hostNetwork, annotation v; its partition lets 1 of 3 pods follow (restarts)]"
	if got := fmt.Sprint(effect.OnPods(change(t, annotated(web, "v: <a|b>")))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnUpgradeTellsOfDataThatLeaves(t *testing.T) {
	const claim = "<|#>{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}"
	set := "<|#>" + strings.ReplaceAll(workload("StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}}],", "", ""), "\n", "")
	selector := workload("Deployment", "selector: {matchLabels: {app: <a|b>}},", "", "")
	for _, test := range []struct {
		object  string
		allowed effect.Consent
		want    string
	}{
		{claim, effect.Consent{}, "--allow-delete PersistentVolumeClaim/data"},
		{claim, effect.Consent{AllowDelete: manifest.Targets{"PersistentVolumeClaim/*"}}, "deleted, with its data"},
		{set, effect.Consent{}, "its claims stay behind"},
		{"<|#>" + config, effect.Consent{}, "[]"},
		{selector, effect.Consent{}, "--recreate Deployment/web"},
		{selector, effect.Consent{Recreate: manifest.Targets{"Deployment/web"}}, "[]"},
	} {
		if got := fmt.Sprint(effect.OnUpgrade(change(t, test.object), test.allowed)); !strings.Contains(got, test.want) {
			t.Errorf("got %s, want %q in it", got, test.want)
		}
	}
}

func TestOnQuota(t *testing.T) {
	sized := func(spec, cpu string) string {
		return workload("Deployment", spec, "", "resources: {requests: {cpu: "+cpu+"}},")
	}
	const recreate = "strategy: {type: Recreate},"
	for name, test := range map[string]struct {
		objects     []string
		quota, want string
	}{
		"growth that fits":          {[]string{sized("replicas: <2|4>,", "1")}, "hard: {cpu: 4}", ""},
		"growth that does not":      {[]string{sized("replicas: <2|5>,", "1")}, "hard: {cpu: 4}", "need 3 more of cpu, and ResourceQuota/q has 2 of 4 left"},
		"room that another frees":   {[]string{sized("replicas: <1|2>,", "1"), strings.ReplaceAll(sized("replicas: <1|0>,", "1"), "web", "old")}, "hard: {cpu: 2}", ""},
		"the last step of a surge":  {[]string{sized("replicas: 2,", "<1|2>")}, "hard: {cpu: 4}", "surge, the pods need 3 more"},
		"the first step of a surge": {[]string{sized("replicas: 2,", "<1|500m>")}, "hard: {cpu: 2}", "surge, the pods need 500m more"},
		"no surge":                  {[]string{sized("replicas: 2,"+recreate, "<1|2>")}, "hard: {cpu: 4}", ""},
		"another scope":             {[]string{sized("replicas: <2|5>,", "1")}, "hard: {cpu: 4}, scopes: [Terminating]", ""},
		"another resource":          {[]string{sized("replicas: <2|5>,", "1")}, "hard: {limits.cpu: 0, services: 0}", ""},
	} {
		var quota corev1.ResourceQuota
		if err := yaml.Unmarshal([]byte("{metadata: {name: q, namespace: default}, status: {used: {cpu: 2}}, spec: {"+test.quota+"}}"), &quota); err != nil {
			t.Fatal(err)
		}
		got := effect.OnQuota(effect.PodsOf(change(t, test.objects...), nil), quota, nil)
		if test.want == "" && len(got) > 0 || test.want != "" && !slices.ContainsFunc(got, func(e effect.Effect) bool { return strings.Contains(e.Message, test.want) }) {
			t.Errorf("%s: got %v, want %q", name, got, test.want)
		}
	}
}
