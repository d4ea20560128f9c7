package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/base/text"
	"github.com/topoform/topoform/manifest"
)

// Expr holds the CEL expressions that define when the objects of one kind are healthy, in the format of Flux's
// healthCheckExprs.
type Expr struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	InProgress string `json:"inProgress,omitempty"`
	Failed     string `json:"failed,omitempty"`
	Current    string `json:"current"`
}

// GroupKind returns the kind that e applies to.
func (e Expr) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).GroupKind()
}

// Validate returns an error if a key is missing or an expression does not compile.
func (e Expr) Validate() error {
	_, err := e.compile()
	return err
}

// rule is a compiled Expr: its expressions in the order in which they are tried.
type rule []clause

type clause struct {
	key, source string
	status      Status
	holds       predicate
}

func (e Expr) compile() (rule, error) {
	switch {
	case e.APIVersion == "" || e.Kind == "":
		return nil, errors.New("a health check needs an apiVersion and a kind")
	case e.GroupKind().Group == "" && e.APIVersion != "v1":
		return nil, &text.KeyError{Key: "apiVersion", Err: fmt.Errorf("the apiVersion %q must be GROUP/VERSION, such as cert-manager.io/v1", e.APIVersion)}
	case e.Current == "":
		return nil, fmt.Errorf("the health check of %s needs current, an expression that is true once it is healthy", e.Kind)
	}
	clauses := slices.DeleteFunc(rule{
		{key: "inProgress", source: e.InProgress, status: Progressing},
		{key: "failed", source: e.Failed, status: Failed},
		{key: "current", source: e.Current, status: Healthy},
	}, func(c clause) bool { return c.source == "" })
	for i, c := range clauses {
		holds, err := compilePredicate(c.source)
		if err != nil {
			return nil, &text.KeyError{Key: c.key, Err: fmt.Errorf("the %s expression of %s: %w", c.key, e.Kind, err)}
		}
		clauses[i].holds = holds
	}
	return clauses, nil
}

// verdict evaluates the clauses in order. Like Flux, it checks status.observedGeneration but leaves the generations of
// conditions to the expressions. Some controllers never update those, and no expression could then end the wait.
func (r rule) verdict(live *manifest.Object) Verdict {
	if freshnessOf(live) == stale {
		return staleVerdict(live)
	}
	for _, c := range r {
		holds, err := c.holds(live.Object)
		switch {
		case errors.Is(err, errUnusable):
			return unknown("the %s expression %v", c.key, err)
		case err != nil && !hasStatus(live) && strings.Contains(c.source, "status"):
			return noStatus
		case err != nil:
			return progressing("%s", joinMessage("the "+c.key+" expression has no result yet", err.Error()))
		case holds && c.status == Healthy:
			return healthy
		case holds && c.status == Failed:
			return c.failure(live)
		case holds:
			return pendingVerdict(live, "the inProgress expression is true")
		}
	}
	return pendingVerdict(live, "its health check does not pass yet")
}

// failure returns the verdict for a failed expression that is true. It uses the conditions that the expression names to
// tell a failure of the current spec from a failure of an earlier one.
func (c clause) failure(live *manifest.Object) Verdict {
	named := slices.DeleteFunc(nestedConditions(live.Field("status")), func(found condition) bool {
		return !strings.Contains(c.source, "'"+found.name()+"'") && !strings.Contains(c.source, `"`+found.name()+`"`)
	})
	age := freshnessOf(live, named...)
	if age == stale {
		return staleVerdict(live)
	}
	return Verdict{
		Status:  Failed,
		Message: cmp.Or(describeConditions(named), statusMessage(live), "the failed expression is true"),
		// A failure without a generation may belong to the previous spec, unless there was no previous spec.
		Final: age == fresh || live.GetGeneration() <= 1,
	}
}

func pendingVerdict(live *manifest.Object, fallback string) Verdict {
	if freshnessOf(live, nestedConditions(live.Field("status"))...) == stale {
		return staleVerdict(live)
	}
	return progressing("%s", cmp.Or(statusMessage(live), fallback))
}
