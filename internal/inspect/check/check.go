package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/inspect/validate"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/internal/kube/kubeapi"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// WaiveAnnotation holds a comma-separated list of the rules that do not apply to its object.
const WaiveAnnotation = "topoform.io/waive"

// The rules that other code refers to.
const (
	InvalidRule     = "invalid"
	unsupportedRule = "unsupported"
	// UnusedValueRule is about a release's values and not its objects, so the caller finds and reports it.
	UnusedValueRule = "unused-value"
)

type rule struct {
	name     string
	blocking bool
	find     func(*clusterView) []Finding
}

func rules() []rule {
	return []rule{
		{InvalidRule, true, findInvalid},
		{"budget-blocks-drain", true, eachBudget(budgetBlocksDrain)},
		{"cannot-schedule", true, eachWorkload(cannotSchedule)},
		{"tolerates-cordon", true, eachWorkload(toleratesCordon)},
		{"shared-volume", true, eachWorkload(sharedVolume)},
		{unsupportedRule, true, findUnsupported},
		{"unhealthy-pods-block-drain", false, eachBudget(unhealthyPodsBlockDrain)},
		{"blocks-scale-down", false, eachWorkload(blocksScaleDown)},
		{"not-spread", false, eachWorkload(notSpread)},
		{"zone-loss", false, eachWorkload(zoneLoss)},
	}
}

// Finding is one rule's verdict on one object.
type Finding struct {
	Rule   string
	Object manifest.ID
	// Source is the template that the object came from. It is set only if the object's own text is invalid.
	Source  string
	Message string
	Fix     string
	// Blocking is false for a rule that only gives advice.
	Blocking bool
}

// Waiver exempts objects from rules, as [WaiveAnnotation] does, without a change to the chart.
type Waiver struct {
	Target manifest.Target `json:"target"`
	Rules  []string        `json:"rules"`
}

// Validate reports a malformed target or an unknown rule.
func (w Waiver) Validate() error {
	known := []string{UnusedValueRule}
	for _, r := range rules() {
		known = append(known, r.name)
	}
	for _, name := range effect.Names() {
		known = append(known, string(name))
	}
	if len(w.Rules) == 0 {
		return fmt.Errorf("the waiver for %s lists no rules", w.Target)
	}
	for _, name := range w.Rules {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown rule %q: %s", name, text.Suggest(name, known))
		}
	}
	return w.Target.Validate()
}

// Options are a release's settings.
type Options struct {
	// Namespace is the namespace of the objects that have none.
	Namespace string
	Waivers   []Waiver
	// CRDs are definitions from outside the objects, such as from a dependency or the cluster. A CRD among the objects
	// takes precedence, and then the first one here.
	CRDs []*manifest.Object
	// Secrets are values to hide in messages, in addition to those of the Secrets among the objects.
	Secrets []string
	// Consent is what an upgrade is allowed to do when the topology changes.
	Consent effect.Consent
	// Cache, if set, saves validating again the objects and CRDs that earlier calls of [Read] were given.
	Cache *validate.Cache
}

// Waived returns a function that reports whether a waiver, or an annotation on one of the objects, exempts an object
// from a rule or an effect.
func (o Options) Waived(objects []*manifest.Object) func(id manifest.ID, rule string) bool {
	annotated := map[manifest.ID][]string{}
	for _, object := range objects {
		if list := object.Annotation(WaiveAnnotation); list != "" {
			annotated[object.ID()] = strings.Fields(strings.ReplaceAll(list, ",", " "))
		}
	}
	return func(id manifest.ID, rule string) bool {
		waives := func(w Waiver) bool { return w.Target.Matches(id) && slices.Contains(w.Rules, rule) }
		return slices.Contains(annotated[id], rule) || slices.ContainsFunc(o.Waivers, waives)
	}
}

// Manifests are objects that have been read and validated once, and can then be checked for any number of clusters.
// They are never changed.
type Manifests struct {
	*workload.Set

	objects []*manifest.Object
	// unreadable holds the objects that are missing from the Set because they are malformed.
	unreadable            map[*manifest.Object]error
	antiAffinityNeighbors func(*workload.Workload) []*workload.Workload
	waived                func(manifest.ID, string) bool

	validator *validate.Validator
	// verdicts has the validator's verdict for each of objects, in the same order.
	verdicts []validate.Verdict
	masker   *mask.Masker
}

// Read does all the work that does not depend on a cluster.
func Read(objects []*manifest.Object, options Options) (*Manifests, error) {
	m := readWorkloads(objects, options)
	m.validator = cmp.Or(options.Cache, &validate.Cache{}).NewValidator(slices.Concat(objects, options.CRDs))
	m.masker = mask.New(objects, options.Secrets...)
	var err error
	m.verdicts, err = parallel.Map(objects, func(o *manifest.Object) (validate.Verdict, error) { return m.validator.Validate(o), nil })
	return m, err
}

func readWorkloads(objects []*manifest.Object, options Options) *Manifests {
	// Hooks are short-lived, so they neither block a drain nor count towards a budget. A CRD that is a hook still
	// counts.
	withoutHooks := slices.DeleteFunc(slices.Clone(objects), (*manifest.Object).IsHook)
	set, unreadable := workload.ReadAll(withoutHooks, options.Namespace, slices.Concat(objects, options.CRDs)...)
	return &Manifests{
		Set: set, objects: objects, unreadable: unreadable,
		antiAffinityNeighbors: set.AntiAffinityNeighbors(), waived: options.Waived(objects),
	}
}

// Findings runs every rule for one cluster, and returns the blocking findings first.
func (m *Manifests) Findings(facts *topology.Facts) []Finding { return m.run(rules(), facts) }

// Run reads objects and checks them for one cluster.
func Run(objects []*manifest.Object, facts *topology.Facts, options Options) ([]Finding, error) {
	m, err := Read(objects, options)
	if err != nil {
		return nil, err
	}
	return m.Findings(facts), nil
}

// Warnings returns the blocking findings that the apiserver will not report by itself when the objects are applied.
// Rules that count nodes find nothing if facts is nil or has no nodes.
func Warnings(objects []*manifest.Object, facts *topology.Facts, options Options) []Finding {
	blocking := slices.DeleteFunc(rules(), func(r rule) bool { return !r.blocking || r.name == InvalidRule || r.name == unsupportedRule })
	return readWorkloads(objects, options).run(blocking, cmp.Or(facts, &topology.Facts{}))
}

// clusterView is the input of a rule: the manifests, on one cluster.
type clusterView struct {
	*Manifests

	facts *topology.Facts
	// minor is the cluster's minor version of Kubernetes.
	minor int
}

func (m *Manifests) viewOn(facts *topology.Facts) *clusterView {
	return &clusterView{m, facts, kubeapi.Minor(facts.KubeVersion)}
}

func (m *Manifests) run(rules []rule, facts *topology.Facts) []Finding {
	var findings []Finding
	for _, r := range rules {
		for _, finding := range r.find(m.viewOn(facts)) {
			if !m.waived(finding.Object, r.name) {
				finding.Rule, finding.Blocking = r.name, r.blocking
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// eachWorkload turns a check of one workload into a rule. It skips DaemonSets, and workloads without known pods. The
// check returns an empty message if it finds nothing.
func eachWorkload(inspect func(*clusterView, *workload.Workload) (message, fix string)) func(*clusterView) []Finding {
	return func(v *clusterView) (findings []Finding) {
		for _, w := range v.Workloads {
			if w.Replicas == 0 || w.Is("DaemonSet") || w.Unknown != "" {
				continue
			}
			if message, fix := inspect(v, w); message != "" {
				findings = append(findings, Finding{Object: w.ID(), Message: message, Fix: fix})
			}
		}
		return slices.Compact(findings) // The shards of one object give identical findings.
	}
}

func eachBudget(inspect func(*clusterView, *workload.Budget) (message, fix string)) func(*clusterView) []Finding {
	return func(v *clusterView) (findings []Finding) {
		for _, budget := range v.Budgets {
			if message, fix := inspect(v, budget); message != "" {
				findings = append(findings, Finding{Object: budget.ID(), Message: message, Fix: fix})
			}
		}
		return findings
	}
}

// suggestFit adds to a fix the --fit flags that carry it out, if there is one for each of the workloads.
func suggestFit(fix string, workloads ...*workload.Workload) string {
	var flags []string
	for _, w := range workloads {
		switch {
		// Naming a workload in a replicas rule forces a second replica, which may be unsafe for one that has only one.
		case w.Custom && w.Replicated(), w.Is("Deployment") && w.MaxReplicas < 2:
			flags = append(flags, "--fit disruption="+w.ID().String())
		case w.Is("Deployment") && w.Stateless():
			flags = append(flags, "--fit replicas="+w.ID().String())
		default:
			return fix
		}
	}
	if len(flags) == 0 {
		return fix
	}
	return fix + ", or use " + strings.Join(slices.Compact(flags), " ")
}

func joinIDs(workloads []*workload.Workload) string {
	ids := make([]string, len(workloads))
	for i, w := range workloads {
		ids[i] = w.ID().String()
	}
	return strings.Join(slices.Compact(ids), " and ")
}
