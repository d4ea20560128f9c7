package fit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// Cluster is what objects are fitted to.
type Cluster struct {
	// Facts must cover what [Needs] returns.
	Facts *topology.Facts
	// Namespace is the release's namespace, for the objects that have none.
	Namespace string
	// Nodes lists the live nodes. It is nil offline, and is called only if a toleration is removed.
	Nodes func() ([]corev1.Node, error)
	// CRD, if set, returns the definition of a custom kind that a rule names, or nil. A CRD among the objects takes
	// precedence.
	CRD func(schema.GroupKind) (*manifest.Object, error)
	// ChecksumKey is a secret that stays the same for the release. Without it, [Restart] sums only the keys of a Secret
	// and not its values, since a plain checksum could be used to guess them.
	ChecksumKey string
	// Warn, if set, is called when a rule cannot be carried out in full.
	Warn func(string)
}

// Among returns a function for [Cluster.CRD] that searches the given objects.
func Among(objects []*manifest.Object) func(schema.GroupKind) (*manifest.Object, error) {
	return func(kind schema.GroupKind) (crd *manifest.Object, _ error) {
		if i := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.ID().GroupKind() == kinds.CRD && kinds.DefinedBy(o) == kind }); i >= 0 {
			crd = objects[i]
		}
		return crd, nil
	}
}

// Needs returns which of the cluster's facts the rules read.
func Needs(rules []Rule) topology.Need {
	need := topology.NeedNothing
	for _, rule := range rules {
		for _, name := range rule.With {
			need = max(need, adjustments()[name].need)
		}
	}
	return need
}

// adjustment is the implementation of an [Adjustment].
type adjustment struct {
	need topology.Need
	// appliesTo selects the built-in objects that it can change, and kinds describes them for an error message.
	appliesTo func(*manifest.Object) bool
	kinds     string
	// appliesToCustom selects the custom resources that it can change. It is nil if there are none.
	appliesToCustom func(*workload.Workload) bool
	apply           func(*fitter, Rule, *manifest.Object) error
}

func adjustments() map[Adjustment]adjustment {
	is := func(kind string) func(*manifest.Object) bool {
		return func(o *manifest.Object) bool { return o.ID().GroupKind().String() == kind }
	}
	runsPods := func(o *manifest.Object) bool {
		_, found := workload.TemplatePath(o)
		return found
	}
	movable := func(o *manifest.Object) bool { return runsPods(o) && o.GetKind() != "DaemonSet" }
	keepsCount := func(o *manifest.Object) bool { return is("Deployment.apps")(o) || is("StatefulSet.apps")(o) }
	rollsOut := func(o *manifest.Object) bool { return keepsCount(o) || is("DaemonSet.apps")(o) }
	hasCount := (*workload.Workload).Replicated
	hasPodLabels := func(w *workload.Workload) bool { return w.Replicated() && len(w.Pod.Labels) > 0 }
	hasPodSpec := func(w *workload.Workload) bool { return w.Replicated() && w.Unknown == "" }
	const withKnownPods = "Deployments, StatefulSets and custom resources whose pods are known"
	return map[Adjustment]adjustment{
		Replicas:            {topology.NeedSupport, is("Deployment.apps"), "Deployments and custom resources with a count", hasCount, (*fitter).fitReplicas},
		Disruption:          {topology.NeedSupport, keepsCount, withKnownPods, hasPodLabels, (*fitter).fitDisruption},
		Evictable:           {topology.NeedNothing, movable, "workloads other than DaemonSets", hasPodSpec, (*fitter).makeEvictable},
		TrafficDistribution: {topology.NeedSupport, is("Service"), "Services", nil, (*fitter).setTrafficDistribution},
		Proxy:               {topology.NeedShape, runsPods, "workloads", nil, (*fitter).setProxy},
		Restart:             {topology.NeedNothing, rollsOut, "Deployments, StatefulSets and DaemonSets", nil, (*fitter).setChecksum},
	}
}

// fitter holds the state of one [Apply].
type fitter struct {
	Cluster

	objects []*manifest.Object
	// ids has the ID of each of objects, until fitBudgets adds and removes some.
	ids   []manifest.ID
	set   *workload.Set
	rules []Rule
	// pools holds the pool of each workload whose budget is to be fitted once all replica counts are set.
	pools map[*workload.Workload]topology.Pool
	// configs holds the data of the ConfigMaps and Secrets, once a rule has asked for one.
	configs map[manifest.ID]map[string]string
}

// Apply returns the objects adjusted by the rules. It does not change the given objects. A rule whose target matches
// nothing is an error.
func Apply(objects []*manifest.Object, rules []Rule, cluster Cluster) ([]*manifest.Object, error) {
	if len(rules) == 0 {
		return objects, nil
	}
	if cluster.Facts == nil && Needs(rules) > topology.NeedNothing {
		return nil, errors.New("fit: the rules need the cluster's facts, and none were given")
	}
	if cluster.Nodes != nil {
		cluster.Nodes = sync.OnceValues(cluster.Nodes)
	}
	f := &fitter{Cluster: cluster, objects: slices.Clone(objects), rules: rules, pools: map[*workload.Workload]topology.Pool{}}
	for i, o := range objects {
		id := o.ID()
		f.ids = append(f.ids, id)
		if id.Kind == "PodDisruptionBudget" || slices.ContainsFunc(rules, func(r Rule) bool { return r.Target.Matches(id) }) {
			f.objects[i] = o.Clone()
		}
	}
	crds, err := f.targetedCRDs()
	if err != nil {
		return nil, fmt.Errorf("fit: %w", err)
	}
	f.set, err = workload.Read(f.objects, cluster.Namespace, crds...)
	if err != nil {
		return nil, fmt.Errorf("fit: %w", err)
	}
	for _, rule := range rules {
		if err := rule.Validate(); err != nil {
			return nil, err
		}
		for _, name := range rule.With {
			if err := f.adjust(rule, adjustments()[name]); err != nil {
				return nil, fmt.Errorf("fit %s=%s: %w", name, rule.Target, err)
			}
		}
	}
	if err := f.fitBudgets(); err != nil {
		return nil, fmt.Errorf("fit: %w", err)
	}
	return f.objects, nil
}

// targetedCRDs fetches only the CRDs that a rule needs, since each may take a request.
func (f *fitter) targetedCRDs() (crds []*manifest.Object, err error) {
	asked := map[schema.GroupKind]bool{}
	for _, o := range f.objects {
		if o.ID().GroupKind() == kinds.CRD {
			asked[kinds.DefinedBy(o)] = true
		}
	}
	for _, o := range f.objects {
		wants := func(r Rule) bool {
			return r.Target.Matches(o.ID()) && slices.ContainsFunc(r.With, func(name Adjustment) bool { return adjustments()[name].appliesToCustom != nil })
		}
		kind := o.ID().GroupKind()
		if f.CRD == nil || asked[kind] || !workload.NeedsCRD(o) || !slices.ContainsFunc(f.rules, wants) {
			continue
		}
		asked[kind] = true
		crd, err := f.CRD(kind)
		if err != nil {
			return nil, fmt.Errorf("reading the CRD of %s: %w", o.ID(), err)
		}
		if crd != nil {
			crds = append(crds, crd)
		}
	}
	return crds, nil
}

func (f *fitter) appliesTo(how adjustment, o *manifest.Object) bool {
	if w := f.set.Of(o); len(w) > 0 && w[0].Custom {
		return how.appliesToCustom != nil && how.appliesToCustom(w[0])
	}
	return how.appliesTo(o)
}

func (f *fitter) adjust(rule Rule, how adjustment) error {
	matched := false
	for i, o := range f.objects {
		if !rule.Target.Matches(f.ids[i]) || !f.appliesTo(how, o) {
			continue
		}
		matched = true
		if err := how.apply(f, rule, o); err != nil {
			return fmt.Errorf("%s: %w", o.ID(), err)
		}
	}
	if !matched {
		return fmt.Errorf("the target matches nothing that it can change: it is for %s, and the chart renders %s", how.kinds, f.listCandidates(how))
	}
	return nil
}

// listCandidates names the first few objects that an adjustment could change.
func (f *fitter) listCandidates(how adjustment) string {
	const shown = 8
	var names []string
	for _, o := range f.objects {
		if f.appliesTo(how, o) {
			names = append(names, o.ID().String())
		}
	}
	if len(names) > shown {
		names = append(names[:shown], "…")
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// workload returns the first of an object's shards. Editing the object changes them all.
func (f *fitter) workload(o *manifest.Object) *workload.Workload { return f.set.Of(o)[0] }

// ensureMap returns the map at a path, and creates it if the chart left it out or set it to null.
func ensureMap(fields map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, ok := fields[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			fields[key] = next
		}
		fields = next
	}
	return fields
}

func appendTo(fields map[string]any, key string, items ...any) {
	list, _ := fields[key].([]any)
	fields[key] = append(list, items...)
}

func podSpec(w *workload.Workload) map[string]any { return ensureMap(w.Object.Object, w.Paths.Spec...) }

func podTemplate(o *manifest.Object) map[string]any {
	path, _ := workload.TemplatePath(o)
	return ensureMap(o.Object, path...)
}
