// Package check finds what in a set of manifests would block a drain, a rollout or a scale-down.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/internal/workload"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/topology"
)

// WaiveAnnotation lists, with commas between them, the rules that don't apply to its object.
const WaiveAnnotation = "topoform.io/waive"

const unsupportedRule = "unsupported"

type rule struct {
	name     string
	blocking bool
	find     func(*subject) []Finding
}

func rules() []rule {
	return []rule{
		{"budget-blocks-drain", true, eachBudget(budgetBlocksDrain)},
		{"cannot-schedule", true, eachWorkload(cannotSchedule)},
		{"tolerates-cordon", true, eachWorkload(toleratesCordon)},
		{"shared-volume", true, eachWorkload(sharedVolume)},
		{unsupportedRule, true, unsupported},
		{"unhealthy-pods-block-drain", false, eachBudget(unhealthyPodsBlockDrain)},
		{"blocks-scale-down", false, eachWorkload(blocksScaleDown)},
		{"not-spread", false, eachWorkload(notSpread)},
	}
}

// Finding is one rule's verdict on one object.
type Finding struct {
	Rule    string
	Object  manifest.ID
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
	var known []string
	for _, r := range rules() {
		known = append(known, r.name)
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
}

// Run returns the findings of every rule, the blocking ones first. It fails on an object whose
// scheduling fields it cannot read.
func Run(objects []*manifest.Object, facts *topology.Facts, options Options) ([]Finding, error) {
	return run(rules(), objects, facts, options)
}

// Warnings returns the blocking findings that the apiserver will not itself report when the objects
// are applied. Rules that count nodes are silent if facts is nil or counts none.
func Warnings(objects []*manifest.Object, facts *topology.Facts, options Options) []Finding {
	blocking := slices.DeleteFunc(rules(), func(r rule) bool { return !r.blocking || r.name == unsupportedRule })
	findings, _ := run(blocking, objects, cmp.Or(facts, &topology.Facts{}), options) // it reports malformed objects too
	return findings
}

// subject is what the rules look at.
type subject struct {
	*workload.Set

	objects []*manifest.Object
	facts   *topology.Facts
}

func run(rules []rule, objects []*manifest.Object, facts *topology.Facts, options Options) ([]Finding, error) {
	// Hooks come and go, so they neither hold a drain nor count towards a budget.
	set, err := workload.Read(slices.DeleteFunc(slices.Clone(objects), (*manifest.Object).IsHook), options.Namespace)
	if err != nil {
		return nil, err
	}
	annotated := map[manifest.ID][]string{}
	for _, o := range objects {
		if list := o.Annotation(WaiveAnnotation); list != "" {
			annotated[o.ID()] = strings.Fields(strings.ReplaceAll(list, ",", " "))
		}
	}
	var findings []Finding
	for _, r := range rules {
		for _, finding := range r.find(&subject{set, objects, facts}) {
			waives := func(w Waiver) bool { return w.Target.Matches(finding.Object) && slices.Contains(w.Rules, r.name) }
			if !slices.Contains(annotated[finding.Object], r.name) && !slices.ContainsFunc(options.Waivers, waives) {
				finding.Rule, finding.Blocking = r.name, r.blocking
				findings = append(findings, finding)
			}
		}
	}
	return findings, nil
}

// eachWorkload makes a rule of a verdict on one workload that has pods. An empty message is a pass.
func eachWorkload(judge func(*subject, *workload.Workload) (message, fix string)) func(*subject) []Finding {
	return func(s *subject) (findings []Finding) {
		for _, w := range s.Workloads {
			if w.Replicas == 0 || w.Is("DaemonSet") {
				continue
			}
			if message, fix := judge(s, w); message != "" {
				findings = append(findings, Finding{Object: w.ID(), Message: message, Fix: fix})
			}
		}
		return findings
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

// orFit adds to a fix the flag that does it, for Deployments of a chart that has no value for it.
func orFit(fix string, workloads ...*workload.Workload) string {
	var flags string
	for _, w := range workloads {
		if !w.Is("Deployment") || !w.Stateless() {
			return fix
		}
		flags += " --fit replicas=" + w.ID().String()
	}
	if flags == "" {
		return fix
	}
	return fix + ", or use" + flags
}

func names(workloads []*workload.Workload) string {
	ids := make([]string, len(workloads))
	for i, w := range workloads {
		ids[i] = w.ID().String()
	}
	return strings.Join(ids, " and ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
