package corpus_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/internal/testing/testcluster"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/topology"
)

func TestCheckAgreesWithDryRunsOnSeededFaults(t *testing.T) {
	corpus(t)
	klog.SetLogger(logr.Discard())
	for _, version := range []string{"1.29", "1.34"} {
		t.Run(version, func(t *testing.T) {
			objects := renderCorpus(t, version)
			o := newOracle(t, version, objects)
			for i, object := range objects {
				if body, _ := json.Marshal(object.Object); len(body) < 100<<10 {
					o.judgeWithSeeds(object, rand.New(rand.NewPCG(uint64(i), 4)))
				}
			}
			for _, key := range slices.Sorted(maps.Keys(o.counts)) {
				t.Logf("%6d %s", o.counts[key], key)
			}
		})
	}
}

// renderCorpus returns each distinct object once, as it would be sent.
func renderCorpus(t *testing.T, version string) (objects []*manifest.Object) {
	cases, err := os.ReadFile(filepath.Join(corpus(t), "cases.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for i, line := range strings.Split(strings.TrimSpace(string(cases)), "\n") {
		if !slow() && i%20 != 0 {
			continue
		}
		rendered, err := renderCase(t, line, version)
		if err != nil {
			t.Logf("%s does not render: %.100s", line, err)
		}
		for _, object := range rendered {
			object.SetNamespace("")
			delete(object.Object, "status")
			dropNulls(object.Object)
			if body, _ := json.Marshal(object.Object); !seen[string(body)] {
				seen[string(body)], objects = true, append(objects, object)
			}
		}
	}
	return objects
}

func renderCase(t *testing.T, line, version string) ([]*manifest.Object, error) {
	chart, values, _ := strings.Cut(line, "\t")
	spec := release.Spec{Name: "app", Chart: filepath.Join(corpus(t), chart), KubeVersion: version}
	if values != "-" {
		spec.Values = append(spec.Values, release.Layer{File: filepath.Join(corpus(t), values)})
	}
	prepared, err := release.Prepare(t.Context(), spec)
	if err != nil {
		return nil, err
	}
	env, _ := spec.Offline()
	env.APIVersions, env.Live, env.Repeatable = append(kubeapi.Defaults(version), "monitoring.coreos.com/v1"), true, true
	output, err := prepared.Render(t.Context(), env)
	if err != nil {
		return nil, err
	}
	objects, err := output.Objects()
	crds, _ := output.CRDs()
	return slices.Concat(objects, crds), err
}

// oracle sets check beside an apiserver that has the corpus's CRDs.
type oracle struct {
	t       *testing.T
	client  *cluster.Client
	api     *cluster.API
	facts   *topology.Facts
	crds    map[schema.GroupKind]*manifest.Object
	counts  map[string]int
	removed map[string]bool
}

func newOracle(t *testing.T, version string, objects []*manifest.Object) *oracle {
	control := testcluster.Start(t, testcluster.Options{Version: version})
	o := &oracle{t: t, client: control.Client, crds: map[schema.GroupKind]*manifest.Object{}, counts: map[string]int{}, removed: map[string]bool{}}
	o.facts, _ = topology.Load("SingleReplica", version)
	used := map[schema.GroupKind]bool{}
	for _, object := range objects {
		used[object.ID().GroupKind()] = true
	}
	definitions := o.client.Dynamic.Resource(kinds.CRD.WithVersion("v1").GroupVersion().WithResource("customresourcedefinitions"))
	for _, crd := range objects {
		if kind := kinds.DefinedBy(crd); crd.ID().GroupKind() == kinds.CRD && used[kind] && o.crds[kind] == nil {
			crd = crd.Clone()
			unstructured.RemoveNestedField(crd.Object, "spec", "conversion") // No webhook runs here.
			if _, err := definitions.Create(t.Context(), &crd.Unstructured, metav1.CreateOptions{}); err == nil {
				o.crds[kind] = crd
			}
		}
	}
	testcluster.Eventually(t, func() (err error) {
		o.api, err = o.client.Discover(t.Context())
		for kind := range o.crds {
			if err == nil && len(o.api.Resources(kind)) == 0 {
				err = fmt.Errorf("%s is not served", kind)
			}
		}
		return err
	})
	return o
}

func (o *oracle) judgeWithSeeds(object *manifest.Object, random *rand.Rand) {
	if _, served := o.api.Resource(object.GroupVersionKind()); !served {
		o.counts["unchanged: not served"]++
		return
	}
	if !o.compare("unchanged", object, nil) {
		return
	}
	for _, seed := range seeds() {
		faulty := object.Clone()
		if path := seed.put(faulty, random); path != nil {
			o.compare(seed.name, faulty, path)
		}
	}
	if object.ID().GroupKind() != kinds.CRD {
		o.removeEachNewField(object)
	}
}

// removeEachNewField reaches the rare fields that random seeds pass over.
func (o *oracle) removeEachNewField(object *manifest.Object) {
	for i, s := range slots(object.Object) {
		name := object.GetKind() + "." + strings.Join(s.path, ".")
		if isMapKey := strings.ContainsAny(s.path[len(s.path)-1], "./-_"); o.removed[name] || isMapKey || !isSeedable(s) {
			continue
		}
		o.removed[name] = true
		faulty := object.Clone()
		delete(slots(faulty.Object)[i].parent, s.path[len(s.path)-1])
		o.compare("each field removed", faulty, s.path)
	}
}

// compare reports whether the apiserver takes the object as it is.
func (o *oracle) compare(seed string, object *manifest.Object, path []string) (accepted bool) {
	resource, _ := o.api.Resource(object.GroupVersionKind())
	client := o.client.Dynamic.Resource(resource.GroupVersionResource).Namespace(map[bool]string{true: "default"}[resource.Namespaced])
	stored, refusal := client.Create(o.t.Context(), &object.Clone().Unstructured, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: "Strict"})
	dropped := refusal == nil && lost(object, manifest.New(stored.Object))

	options := check.Options{}
	if crd := o.crds[object.ID().GroupKind()]; crd != nil {
		options.CRDs = append(options.CRDs, crd)
	}
	findings, err := check.Run([]*manifest.Object{object}, o.facts, options)
	if err != nil {
		o.t.Fatal(err)
	}
	findings = slices.DeleteFunc(findings, func(f check.Finding) bool { return f.Rule != "invalid" && f.Rule != "unsupported" })

	var outcome string
	switch found := len(findings) > 0; {
	case apierrors.IsAlreadyExists(refusal) && !found, refusal == nil && !dropped && !found:
		outcome, accepted = "both accept", refusal == nil // With no object in the answer, a dropped field would not show.
	case refusal == nil && !dropped, apierrors.IsAlreadyExists(refusal):
		outcome = "FALSE: only check refuses"
	case dropped && found:
		outcome = "both find a dropped field"
	case found:
		outcome = "both refuse"
	case dropped || isOfACheckedKind(object, refusal, path):
		outcome = "MISSED: only the apiserver objects"
	default:
		outcome = "the apiserver refuses a value, which check does not judge"
	}
	o.counts[seed+": "+outcome]++
	if strings.HasPrefix(outcome, "FALSE") || strings.HasPrefix(outcome, "MISSED") {
		o.t.Errorf("%s, %s: %s of %s at %s: %.300v %+v", outcome, seed, object.ID(), object.Source, strings.Join(path, "."), refusal, findings)
	}
	return accepted
}

// isOfACheckedKind tells unknown fields, wrong types, missing fields and stray selectors from the refusal of a value.
func isOfACheckedKind(object *manifest.Object, refusal error, seeded []string) bool {
	if apierrors.IsBadRequest(refusal) || apierrors.IsInvalid(refusal) && !kinds.BuiltIn(object.ID().GroupKind()) {
		return true
	}
	return slices.ContainsFunc(kubeapi.Causes(refusal), func(cause metav1.StatusCause) bool {
		if strings.Contains(cause.Field, ".default") { // A CRD's default is a value, whatever is wrong with it.
			return false
		}
		return cause.Type == metav1.CauseTypeFieldValueRequired || strings.Contains(cause.Message, "does not match template") ||
			len(seeded) > 0 && strings.HasSuffix(cause.Field, "."+seeded[len(seeded)-1]) && strings.HasPrefix(cause.Message, `Invalid value: "":`)
	})
}
