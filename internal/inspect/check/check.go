// Package check finds what in a set of manifests an apiserver would refuse or drop, and what would block a drain, a
// rollout or a scale-down. Between the renders for two topologies, it finds what an upgrade would refuse.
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

// WaiveAnnotation lists, with commas between them, the rules that don't apply to its object.
const WaiveAnnotation = "topoform.io/waive"

// The rules that other code refers to.
const (
	InvalidRule     = "invalid"
	unsupportedRule = "unsupported"
	// UnusedValueRule is about a release's values, and so is not found among its objects.
	UnusedValueRule = "unused-value"
)

type rule struct {
	name     string
	blocking bool
	find     func(*subject) []Finding
}

func rules() []rule {
	return []rule{
		{InvalidRule, true, invalid},
		{"budget-blocks-drain", true, eachBudget(budgetBlocksDrain)},
		{"cannot-schedule", true, eachWorkload(cannotSchedule)},
		{"tolerates-cordon", true, eachWorkload(toleratesCordon)},
		{"shared-volume", true, eachWorkload(sharedVolume)},
		{unsupportedRule, true, unsupported},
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
	// Source is the template of an object whose text is at fault.
	Source  string
	Message string
	Fix     string
	// Blocking is false for a rule that only advises.
	Blocking bool
}

// Waiver exempts objects from rules, as [WaiveAnnotation] does for a chart that one can edit.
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
	// Namespace is that of objects which name none.
	Namespace string
	Waivers   []Waiver
	// CRDs are known from elsewhere, such as a needed release or the cluster. One among the objects comes first, and
	// then the first of these.
	CRDs []*manifest.Object
	// Secrets are values to hide in messages, beside those of the Secrets among the objects.
	Secrets []string
	// Consent is what an upgrade may do on a change of topology.
	Consent effect.Consent
	// Cache, if set, saves validating again the objects and CRDs that earlier calls of [Read] were given.
	Cache *validate.Cache
}

// Waived returns a test for whether an annotation among the objects, or a waiver, exempts an object from a rule or an effect.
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

// Manifests are objects that have been read once, to be judged on any number of clusters. They never change.
type Manifests struct {
	*workload.Set

	objects []*manifest.Object
	// unread has the objects that the Set leaves out.
	unread map[*manifest.Object]error
	nearby func(*workload.Workload) []*workload.Workload
	waived func(manifest.ID, string) bool

	validator *validate.Validator
	// verdicts has one for each object.
	verdicts []validate.Verdict
	masker   *mask.Masker
}

// Read does all the work that does not depend on a cluster.
func Read(objects []*manifest.Object, options Options) (*Manifests, error) {
	m := readWorkloads(objects, options)
	m.validator = cmp.Or(options.Cache, &validate.Cache{}).NewValidator(slices.Concat(objects, options.CRDs))
	m.masker = mask.New(objects, options.Secrets...)
	var err error
	m.verdicts, err = parallel.Map(objects, func(o *manifest.Object) (validate.Verdict, error) { return m.validator.Judge(o), nil })
	return m, err
}

func readWorkloads(objects []*manifest.Object, options Options) *Manifests {
	// Hooks come and go, so they neither hold a drain nor count towards a budget. A CRD among them stays.
	set, unread := workload.ReadAll(slices.DeleteFunc(slices.Clone(objects), (*manifest.Object).IsHook), options.Namespace, slices.Concat(objects, options.CRDs)...)
	return &Manifests{Set: set, objects: objects, unread: unread, nearby: set.Repulsions(), waived: options.Waived(objects)}
}

// Findings returns those of every rule, the blocking ones first.
func (m *Manifests) Findings(facts *topology.Facts) []Finding { return m.run(rules(), facts) }

// Run reads objects and judges them on one cluster.
func Run(objects []*manifest.Object, facts *topology.Facts, options Options) ([]Finding, error) {
	m, err := Read(objects, options)
	if err != nil {
		return nil, err
	}
	return m.Findings(facts), nil
}

// Warnings returns the blocking findings that the apiserver will not itself report when the objects
// are applied. Rules that count nodes are silent if facts is nil or counts none.
func Warnings(objects []*manifest.Object, facts *topology.Facts, options Options) []Finding {
	blocking := slices.DeleteFunc(rules(), func(r rule) bool { return !r.blocking || r.name == InvalidRule || r.name == unsupportedRule })
	return readWorkloads(objects, options).run(blocking, cmp.Or(facts, &topology.Facts{}))
}

// subject is what the rules look at.
type subject struct {
	*Manifests

	facts *topology.Facts
	minor int
}

func (m *Manifests) on(facts *topology.Facts) *subject {
	return &subject{m, facts, kubeapi.Minor(facts.KubeVersion)}
}

func (m *Manifests) run(rules []rule, facts *topology.Facts) []Finding {
	var findings []Finding
	for _, r := range rules {
		for _, finding := range r.find(m.on(facts)) {
			if !m.waived(finding.Object, r.name) {
				finding.Rule, finding.Blocking = r.name, r.blocking
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// eachWorkload makes a rule of a verdict on one workload that has pods. An empty message is a pass.
func eachWorkload(judge func(*subject, *workload.Workload) (message, fix string)) func(*subject) []Finding {
	return func(s *subject) (findings []Finding) {
		for _, w := range s.Workloads {
			if w.Replicas == 0 || w.Is("DaemonSet") || w.Unknown != "" {
				continue
			}
			if message, fix := judge(s, w); message != "" {
				findings = append(findings, Finding{Object: w.ID(), Message: message, Fix: fix})
			}
		}
		return slices.Compact(findings) // Shards come out alike.
	}
}

func eachBudget(judge func(*subject, *workload.Budget) (message, fix string)) func(*subject) []Finding {
	return func(s *subject) (findings []Finding) {
		for _, budget := range s.Budgets {
			if message, fix := judge(s, budget); message != "" {
				findings = append(findings, Finding{Object: budget.ID(), Message: message, Fix: fix})
			}
		}
		return findings
	}
}

// orFit adds to a fix the flag that does it, for a chart that has no value for it.
func orFit(fix string, workloads ...*workload.Workload) string {
	var flags []string
	for _, w := range workloads {
		switch {
		// A name forces a second replica, which a workload that has only one may not bear.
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

func names(workloads []*workload.Workload) string {
	ids := make([]string, len(workloads))
	for i, w := range workloads {
		ids[i] = w.ID().String()
	}
	return strings.Join(slices.Compact(ids), " and ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
