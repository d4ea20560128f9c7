package adapt_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/topoform/topoform/internal/feature/adapt"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// helpers lets a case write only what it is about. "web" takes a dict whose spec, pod and args are added to a
// Deployment with a Service, and "pdb" one whose spec is added to its budget.
const helpers = `
{{- define "web" }}
---
{apiVersion: v1, kind: Service, metadata: {name: {{ .name }} }, spec: {selector: {app: {{ .name }} }, ports: [{port: 80}], {{ .service }} }}
---
{apiVersion: apps/v1, kind: {{ .kind | default "Deployment" }}, metadata: {name: {{ .name }} }, spec: {
  replicas: {{ .replicas | default 1 }}, selector: {matchLabels: {app: {{ .name }} }},
  template: {metadata: {labels: {app: {{ .name }} }}, spec: {containers: [{name: app, image: app, args: [{{ .args }}]}], {{ .pod }} }}, {{ .spec }} }}
{{- end }}
{{- define "pdb" }}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: {{ .name }} },
  spec: {{ merge (dict "selector" (dict "matchLabels" (dict "app" (.app | default .name)))) .spec | toJson }} }
{{- end }}
`

const (
	web     = `{{ include "web" (dict "name" "web" "replicas" .Values.replicas) }}`
	elected = `{{ include "web" (dict "name" "web" "replicas" .Values.replicas "args" "--leader-elect") }}`
	budget  = `{{ if .Values.pdb.create }}{{ include "pdb" (dict "name" "web" "spec" (omit .Values.pdb "create")) }}{{ end }}`

	// These are what a workload is on one node, and on three zones.
	scaled = "1 | 2 budget spread"
	alone  = "1 | 1"
)

type adaptCase struct {
	name, values, templates string
	// files is a txtar of more files, and set the user's values.
	files   string
	set     []string
	patches []render.Patch

	want map[string]string
	// says must be among the reasons or in the template, and omits must not be in the template.
	says, omits []string
}

func TestFindsValues(t *testing.T) {
	run(t, []adaptCase{{
		name: "a switch and an amount that work only together", values: "{replicas: 1, pdb: {create: false}}",
		templates: web + `{{ if and .Values.pdb.create .Values.pdb.maxUnavailable }}` + budget + `{{ end }}`,
		want:      map[string]string{"web": scaled},
		says:      []string{"replicas: {{ .Topology.workers.replicas }}", "create: {{ .Topology.workers.pdb }}", "maxUnavailable: 1", "Policy: AlwaysAllow"},
	}, {
		name: "a default amount that blocks", values: "{replicas: 1, pdb: {create: true, minAvailable: 2}}", templates: web + budget,
		want: map[string]string{"web": scaled}, says: []string{"minAvailable: null", "maxUnavailable: 1"},
	}, {
		name:      "keys that values.yaml leaves out",
		templates: web + `{{ with .Values.podDisruptionBudget }}{{ include "pdb" (dict "name" "web" "spec" .) }}{{ end }}`,
		want:      map[string]string{"web": scaled}, says: []string{"replicas: {{", "podDisruptionBudget: {{ if"},
	}, {
		name:      "a switch that is read only in a map which is not empty",
		templates: web + `{{ if and .Values.pdb .Values.pdb.enabled }}{{ include "pdb" (dict "name" "web" "spec" (pick .Values.pdb "maxUnavailable")) }}{{ end }}`,
		want:      map[string]string{"web": scaled}, says: []string{"enabled: {{ .Topology.workers.pdb }}"},
	}, {
		name: "a budget that only null removes", values: "{replicas: 1, budget: {minAvailable: 1}}",
		templates: web + `{{ with .Values.budget }}{{ include "pdb" (dict "name" "web" "spec" .) }}{{ end }}`,
		want:      map[string]string{"web": scaled}, says: []string{"{{ else }}null{{ end }}"},
	}, {
		name: "an amount that is the switch, and a count in quotes", values: `{replicas: "1", pdb: {minAvailable: 0, labels: {}}}`,
		templates: web + `{{ with .Values.pdb.minAvailable }}{{ include "pdb" (dict "name" "web" "spec" (dict "minAvailable" .)) }}{{ end }}`,
		want:      map[string]string{"web": scaled}, says: []string{"replicas: {{", "minAvailable: {{ if .Topology.workers.pdb }}1{{ else }}0{{ end }}"},
	}, {
		name: "a count by any name", values: `{timeout: 1, "no": {"a {{ b": 1}}`,
		templates: `{{ include "web" (dict "name" "web" "replicas" (index .Values "no" "a {{ b") "args" (print "--leader-elect, --timeout=" .Values.timeout)) }}`,
		want:      map[string]string{"web": scaled}, says: []string{`"no":`}, omits: []string{"timeout"},
	}, {
		name: "a larger count of the chart's own", values: "replicas: 3", templates: web,
		want: map[string]string{"web": "1 | 3 budget spread"},
	}, {
		name: "a subchart under an alias",
		files: "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, alias: front}]}\n" +
			"-- charts/sub/Chart.yaml --\n{apiVersion: v2, name: sub, version: 1.0.0}\n-- charts/sub/values.yaml --\n{replicas: 1, pdb: {create: false}}\n" +
			"-- charts/sub/templates/all.yaml --\n" + web + budget,
		want: map[string]string{"web": scaled}, says: []string{"front:\n", "front.pdb.create"},
	}, {
		name: "spreading and traffic", values: `{replicas: 2, topologySpreadConstraints: [], antiAffinity: ""}`,
		templates: `{{ $soft := "{podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {}}}]}}" }}
{{ include "web" (dict "name" "web" "replicas" .Values.replicas "service" (.Values.trafficDistribution | empty | ternary "" (print "trafficDistribution: " .Values.trafficDistribution))
  "pod" (printf "topologySpreadConstraints: %s, affinity: %s" (toJson .Values.topologySpreadConstraints) (eq .Values.antiAffinity "soft" | ternary $soft "{}"))) }}`,
		want: map[string]string{"web": scaled},
		says: []string{"antiAffinity: soft", "labelSelector: {matchLabels: {app: web}}", "trafficDistribution: {{ quote .Topology.trafficDistribution }}"},
	}, {
		name: "leader election behind a switch", values: "{replicas: 1, leaderElection: {enabled: false}}",
		templates: `{{ include "web" (dict "name" "web" "replicas" .Values.replicas "args" (print "--leader-elect=" .Values.leaderElection.enabled)) }}`,
		want:      map[string]string{"web": scaled}, says: []string{"leaderElection:\n  enabled: true"},
	}, {
		name: "leader election that comes with the second replica", values: "replicas: 1",
		templates: `{{ include "web" (dict "name" "web" "replicas" .Values.replicas "args" (print "--leader-elect=" (gt (int .Values.replicas) 1))) }}`,
		want:      map[string]string{"web": scaled},
	}, {
		name: "an autoscaler behind two switches", values: "{replicas: 1, autoscaling: {enabled: false, hpa: {enabled: false}}}",
		templates: web + `{{ $on := .Values.autoscaling.hpa.enabled }}{{ if and .Values.autoscaling.enabled $on }}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 5, scaleTargetRef: {kind: Deployment, name: web}}}{{ end }}`,
		want: map[string]string{"web": scaled}, says: []string{"autoscaling.enabled"}, omits: []string{"autoscaling:"},
	}, {
		name: "a budget of a version that is gone", values: "{replicas: 1, pdb: {create: false}}",
		templates: web + `{{ if .Values.pdb.create }}{{ include "pdb" (dict "name" "web" "spec" (dict "maxUnavailable" 1)) | replace "/v1" "/v1beta1" }}{{ end }}`,
		want:      map[string]string{"web": scaled}, omits: []string{"create: {{"},
	}, {
		name: "no values at all", templates: `{{ include "web" (dict "name" "web" "args" "--leader-elect") }}`,
		want: map[string]string{"web": scaled},
	}, {
		name: "a budget that would cover another workload", values: "{replicas: 2, pdb: {create: false}}",
		templates: web + `{{ include "web" (dict "name" "other") }}{{ if .Values.pdb.create }}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}, maxUnavailable: 1}}{{ end }}`,
		want: map[string]string{"web": scaled, "other": alone}, omits: []string{"pdb"},
	}})
}

func TestLeavesAlone(t *testing.T) {
	const persistence = `{{ $data := .Values.persistence.enabled | ternary "persistentVolumeClaim: {claimName: data}" "emptyDir: {}" }}
{{ include "web" (dict "name" "web" "replicas" .Values.replicas "args" "--leader-elect" "pod" (printf "volumes: [{name: data, %s}]" $data)) }}`
	run(t, []adaptCase{{
		name: "no evidence", values: "replicas: 1", templates: web,
		want: map[string]string{"web": alone}, says: []string{"no leader election"},
	}, {
		name: "a budget with no value for the count", values: "pdb: {create: false}", templates: `{{ include "web" (dict "name" "web") }}` + budget,
		want: map[string]string{"web": alone}, says: []string{"no value changes its count"},
	}, {
		name: "a volume that would be a claim", values: "{replicas: 1, persistence: {enabled: false}}", templates: persistence,
		want: map[string]string{"web": alone}, says: []string{"persistence.enabled would turn into a claim"},
	}, {
		name: "a claim that the user has turned off", values: "{replicas: 1, persistence: {enabled: true}}", templates: persistence, set: []string{"persistence.enabled=false"},
		want: map[string]string{"web": alone}, says: []string{"persistence.enabled would turn into a claim"},
	}, {
		name: "a claim that takes more values", values: "{replicas: 1, persistence: {enabled: false}}",
		templates: `{{ if .Values.persistence.enabled }}{{ required "give a size" .Values.persistence.size }}{{ end }}` + persistence,
		want:      map[string]string{"web": alone}, says: []string{"persistence.enabled would turn into a claim"},
	}, {
		name: "a count that renames the workload", values: "replicas: 1",
		templates: `{{ include "web" (dict "name" (eq (int .Values.replicas) 1 | ternary "web" "web-ha") "replicas" .Values.replicas "args" "--leader-elect") }}`,
		want:      map[string]string{"web": alone}, says: []string{"rename or replace"},
	}, {
		name: "a count that renames the workload on one node", values: "replicas: 2",
		templates: `{{ include "web" (dict "name" (eq (int .Values.replicas) 1 | ternary "single" "web") "replicas" .Values.replicas) }}`,
		want:      map[string]string{"web": "2 | 2 budget spread"}, says: []string{"would replace an object"},
	}, {
		name: "a count that changes an immutable field", values: "replicas: 1",
		templates: `{{ include "web" (dict "name" "web" "replicas" .Values.replicas "args" "--leader-elect" "service" (eq (int .Values.replicas) 1 | ternary "" "clusterIP: None")) }}`,
		want:      map[string]string{"web": alone}, says: []string{"replicas would be refused"},
	}, {
		name: "a schema that allows one replica", values: "replicas: 1", templates: elected,
		files: "-- values.schema.json --\n" + `{"properties": {"replicas": {"maximum": 1}}}`,
		want:  map[string]string{"web": alone}, says: []string{"refuses a change of replicas"},
	}, {
		name: "a count that a database shares", values: "replicas: 1",
		templates: elected + `{{ include "web" (dict "name" "db" "kind" "StatefulSet" "replicas" .Values.replicas) }}`,
		want:      map[string]string{"web": scaled, "db": alone}, omits: []string{"replicas:"},
	}, {
		name: "a StatefulSet whose budget blocks", values: "{replicas: 3, pdb: {create: true, minAvailable: 2}}",
		templates: `{{ include "web" (dict "name" "web" "kind" "StatefulSet" "replicas" .Values.replicas) }}` + budget,
		want:      map[string]string{"web": "3 | 3 budget"}, says: []string{"create: {{"}, omits: []string{"replicas:"},
	}, {
		name:      "a StatefulSet whose budget has no value",
		templates: `{{ include "web" (dict "name" "web" "kind" "StatefulSet") }}{{ include "pdb" (dict "name" "web" "spec" (dict "minAvailable" 1)) }}`,
		want:      map[string]string{"web": "1 | 1 budget"},
	}, {
		name: "a StatefulSet that wants a node for each pod",
		templates: `{{ include "web" (dict "name" "web" "kind" "StatefulSet" "replicas" 3 "pod"
  "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}}]}}") }}
{{ with .Values.pdb }}{{ include "pdb" (dict "name" "web" "spec" .) }}{{ end }}`,
		want: map[string]string{"web": "3 | 3 budget spread"}, says: []string{"would find no node"}, omits: []string{"would block"},
	}, {
		name: "the user's one replica", values: "replicas: 1", templates: elected, set: []string{"replicas=1"},
		want: map[string]string{"web": alone}, says: []string{"your values set replicas"},
	}, {
		name: "the user's patch", values: "replicas: 1", templates: elected,
		patches: []render.Patch{{Target: "Deployment/web", Patch: map[string]any{"spec": map[string]any{"replicas": int64(1)}}}},
		want:    map[string]string{"web": alone}, says: []string{"a patch of yours"},
	}, {
		name: "the user's four replicas", values: "{replicas: 1, pdb: {create: false}}", templates: web + budget, set: []string{"replicas=4"},
		want: map[string]string{"web": "4 | 4 budget spread"}, omits: []string{"replicas:"},
	}, {
		name: "the user's refusal of a budget", values: "{replicas: 1, pdb: {create: true}}", templates: elected + budget, set: []string{"pdb.create=false"},
		want: map[string]string{"web": "1 | 2"}, omits: []string{"pdb"},
	}, {
		name: "the user's refusal of leader election", values: "{replicas: 1, leaderElect: true, pdb: {create: false}}", set: []string{"leaderElect=false"},
		templates: `{{ include "web" (dict "name" "web" "replicas" .Values.replicas "args" (ternary "--leader-elect" "" .Values.leaderElect)) }}` + budget,
		want:      map[string]string{"web": alone}, says: []string{"your values turn its leader election off"},
	}})
}

func TestSecretsStayOutOfTheResult(t *testing.T) {
	const token = "s3cr3t-t0ken-value"
	files := adaptCase{values: "{replicas: 2, topologySpreadConstraints: [], token: " + token + "}", templates: `
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {token: {{ .Values.token }} }}
{{ include "web" (dict "name" "web" "replicas" .Values.replicas "pod" (print "topologySpreadConstraints: " (toJson .Values.topologySpreadConstraints)))
  | replace "app: web" (print "app: " .Values.token) }}
{{ include "web" (dict "name" "db" "pod" (printf "volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]" .Values.token)) }}`}.chart()

	result := adapted(t, files, release.Spec{Name: "app", Chart: "./chart"})
	all := fmt.Sprint(result.Workloads, result.Template, result.Rules)
	if strings.Contains(all, token) || !strings.Contains(all, "claim ***") || !strings.Contains(all, "spreads it over zones") {
		t.Errorf("want the claim masked, and the spreading left to a fit rule:\n%s", all)
	}
}

func run(t *testing.T, cases []adaptCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			files := c.chart()
			spec := release.Spec{Name: "app", Chart: "./chart", Set: c.set, Patches: c.patches}
			result := adapted(t, files, spec)
			files["app.yaml.gotmpl"] = &fstest.MapFile{Data: []byte(result.Template)}
			spec = result.Added(spec, "app.yaml.gotmpl")

			all := fmt.Sprint(result.Workloads, "\n", result.Template, result.Rules)
			if diff := cmp.Diff(c.want, shapes(t, files, spec)); diff != "" {
				t.Errorf("%s\n%s", diff, all)
			}
			if slices.ContainsFunc(c.says, func(text string) bool { return !strings.Contains(all, text) }) ||
				slices.ContainsFunc(c.omits, func(text string) bool { return strings.Contains(result.Template, text) }) {
				t.Errorf("want %q and not %q in:\n%s", c.says, c.omits, all)
			}
			if again := adapted(t, files, spec); again.Template != "" || len(again.Rules) > 0 {
				t.Errorf("a second run adds:\n%s%v", again.Template, again.Rules)
			}
		})
	}
}

func (c adaptCase) chart() fstest.MapFS {
	texts := map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "values.yaml": c.values,
		"templates/_helpers.tpl": helpers, "templates/all.yaml": c.templates,
	}
	for _, file := range txtar.Parse([]byte(c.files)).Files {
		texts[file.Name] = string(file.Data)
	}
	files := fstest.MapFS{}
	for name, text := range texts {
		files["chart/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func onProfiles(t *testing.T, files fstest.MapFS, spec release.Spec) (prepared *release.Prepared, cases []matrix.Case) {
	t.Helper()
	prepared, err := release.PrepareFS(t.Context(), files, spec)
	must(t, err)
	for _, spec.Topology = range topology.Profiles() {
		env, err := spec.Offline()
		must(t, err)
		cases = append(cases, matrix.Case{Name: spec.Topology, Environment: env})
	}
	return prepared, cases
}

func adapted(t *testing.T, files fstest.MapFS, spec release.Spec) *adapt.Result {
	t.Helper()
	prepared, cases := onProfiles(t, files, spec)
	result, err := adapt.Run(t.Context(), prepared, cases)
	must(t, err)
	return result
}

// shapes says what each workload is on one node and on three zones, and reports what blocks on any profile.
func shapes(t *testing.T, files fstest.MapFS, spec release.Spec) map[string]string {
	t.Helper()
	prepared, cases := onProfiles(t, files, spec)
	found := map[string]string{}
	for _, on := range cases {
		rendered, err := matrix.Render(t.Context(), prepared, on)
		must(t, err)
		findings, err := check.Run(rendered.Objects, on.Facts, check.Options{})
		must(t, err)
		for _, finding := range findings {
			if finding.Blocking {
				t.Errorf("on %s: %v", on.Name, finding)
			}
		}
		if on.Name != "SingleReplica" && on.Name != "MultiZone" {
			continue
		}
		set, err := workload.Read(rendered.Objects, "")
		must(t, err)
		for _, w := range set.Workloads {
			shape := fmt.Sprint(w.Replicas)
			if len(set.BudgetsOf(w)) > 0 {
				shape += " budget"
			}
			if on.Name == "MultiZone" {
				shape = " | " + shape
				if w.HasSelfAntiAffinity() && w.SpreadsOverZones() {
					shape += " spread"
				}
			}
			found[w.GetName()] += shape
		}
	}
	return found
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
