package corpus_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/internal/base/untyped"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// A seed changes an object at random, and returns where. It knows no schema, so some of its changes are harmless.
type seed struct {
	name string
	put  func(*manifest.Object, *rand.Rand) (path []string)
}

// typo ends a misspelt key.
const typo = "qx"

func seeds() []seed {
	return []seed{
		{"misspelt", atAnyKey(func(parent map[string]any, key string, _ *rand.Rand) {
			parent[key+typo] = parent[key]
			delete(parent, key)
		})},
		{"retyped", atAnyKey(func(parent map[string]any, key string, random *rand.Rand) {
			parent[key] = pick(random, []any{"text", int64(3), 1.5, true, []any{"item"}, map[string]any{"key": "value"}})
		})},
		{"removed", atAnyKey(func(parent map[string]any, key string, _ *rand.Rand) { delete(parent, key) })},
		{"selector", straySelector},
		{"newer field", addNewerField},
	}
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// slot is one key of one map in an object.
type slot struct {
	parent map[string]any
	path   []string
}

func slots(value any, path ...string) (all []slot) {
	for _, item := range untyped.List(value) {
		all = append(all, slots(item, path...)...)
	}
	for _, key := range slices.Sorted(maps.Keys(untyped.Map(value))) {
		here := append(slices.Clip(path), key)
		all = append(append(all, slot{untyped.Map(value), here}), slots(untyped.Map(value)[key], here...)...)
	}
	return all
}

// isSeedable leaves out what a manifest is not read without, and labels, which would take most of the draws.
func isSeedable(s slot) bool {
	place := strings.Join(s.path, ".")
	return place != "apiVersion" && place != "kind" && place != "metadata" && !strings.HasPrefix(place, "metadata.labels.")
}

func atAnyKey(change func(parent map[string]any, key string, random *rand.Rand)) func(*manifest.Object, *rand.Rand) []string {
	return func(object *manifest.Object, random *rand.Rand) []string {
		chosen := pick(random, slices.DeleteFunc(slots(object.Object), func(s slot) bool { return !isSeedable(s) }))
		change(chosen.parent, chosen.path[len(chosen.path)-1], random)
		return chosen.path
	}
}

func straySelector(object *manifest.Object, random *rand.Rand) []string {
	labels := untyped.Map(object.Field("spec", "selector", "matchLabels"))
	if _, runsPods := workload.TemplatePath(object); !runsPods || len(labels) == 0 {
		return nil
	}
	labels[pick(random, slices.Sorted(maps.Keys(labels)))] = "stray"
	return []string{"spec", "selector"}
}

// newerFields are valid settings that some release lacks or drops, by where they go.
const newerFields = `
pod:
  - {hostUsers: false}
  - {hostnameOverride: other}
  - {resources: {limits: {cpu: "1000"}}}
  - {resourceClaims: [{name: gpu, resourceClaimName: gpu}]}
  - {schedulingGates: [{name: gate}]}
  - {schedulingGroup: {podGroupName: group}}
  - {securityContext: {appArmorProfile: {type: RuntimeDefault}}}
  - {securityContext: {supplementalGroupsPolicy: Strict}}
  - {securityContext: {seLinuxChangePolicy: Recursive}}
  - {topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, minDomains: 2}]}
  - {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: z, labelSelector: {}, matchLabelKeys: [k]}]}}}
container:
  - {resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}
  - {lifecycle: {preStop: {sleep: {seconds: 1}}}}
  - {lifecycle: {stopSignal: SIGUSR1}}
Service: [{trafficDistribution: PreferClose}, {trafficDistribution: PreferSameNode}]
StatefulSet: [{ordinals: {start: 1}}, {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}}]
Job: [{managedBy: example.com/queue}, {podReplacementPolicy: Failed}]
PersistentVolumeClaim: [{volumeAttributesClassName: fast}]
PodDisruptionBudget: [{unhealthyPodEvictionPolicy: AlwaysAllow}]
HorizontalPodAutoscaler: [{behavior: {scaleUp: {tolerance: 50m}}}]
`

// placesFor returns the maps of an object that newerFields has settings for, with those.
func placesFor(object *manifest.Object) (places, settings []map[string]any) {
	var byPlace map[string][]map[string]any
	if err := yaml.Unmarshal([]byte(newerFields), &byPlace); err != nil {
		panic(err)
	}
	add := func(name string, place any) {
		for _, setting := range byPlace[name] {
			places, settings = append(places, untyped.Map(place)), append(settings, setting)
		}
	}
	add(object.GetKind(), object.Field("spec"))
	if template, runsPods := workload.TemplatePath(object); runsPods {
		pod := untyped.Map(object.Field(append(template, "spec")...))
		add("pod", pod)
		if containers := untyped.List(pod["containers"]); len(containers) > 0 {
			add("container", containers[0])
		}
	}
	return places, settings
}

func addNewerField(object *manifest.Object, random *rand.Rand) []string {
	places, settings := placesFor(object)
	if len(places) == 0 {
		return nil
	}
	i := random.IntN(len(places))
	maps.Copy(places[i], settings[i])
	return slices.Collect(maps.Keys(settings[i]))
}

// lost reports a place that was sent with a value, and is not in the answer. False and zero are omitted in most
// places, so they count only under a misspelt key, and where a pointer is known to hold them.
func lost(sent, stored *manifest.Object) bool {
	kept := map[string]bool{}
	for _, s := range slots(stored.Object) {
		kept[strings.Join(s.path, "/")] = true
	}
	return slices.ContainsFunc(slots(sent.Object), func(s slot) bool {
		key := s.path[len(s.path)-1]
		blank := false
		switch value := s.parent[key].(type) {
		case map[string]any:
			blank = true // Its own slots tell.
		case []any:
			blank = len(value) == 0
		default:
			blank = slices.Contains([]any{"", false, int64(0)}, value) && key != "hostUsers"
		}
		return (!blank || strings.HasSuffix(key, typo)) && !kept[strings.Join(s.path, "/")] && s.path[0] != "stringData"
	})
}

func dropNulls(value any) {
	for _, s := range slots(value) {
		if key := s.path[len(s.path)-1]; s.parent[key] == nil {
			delete(s.parent, key)
		}
	}
}
