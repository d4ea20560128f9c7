package health

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/manifest"
)

// Expr says in CEL when the objects of one kind are healthy. It is an entry of Flux's healthCheckExprs.
type Expr struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	InProgress string `json:"inProgress,omitempty"`
	Failed     string `json:"failed,omitempty"`
	Current    string `json:"current"`
}

// GroupKind returns the kind that e is for, in any version.
func (e Expr) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).GroupKind()
}

// Validate reports a key that is missing, or an expression that does not compile.
func (e Expr) Validate() error {
	_, err := e.compile()
	return err
}

// rule is a compiled Expr: its expressions in the order in which they are tried.
type rule []clause

type clause struct {
	key    string
	status Status
	holds  predicate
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
	var compiled rule
	for _, part := range []struct {
		key, source string
		status      Status
	}{{"inProgress", e.InProgress, Progressing}, {"failed", e.Failed, Failed}, {"current", e.Current, Healthy}} {
		if part.source == "" {
			continue
		}
		holds, err := compilePredicate(part.source)
		if err != nil {
			return nil, &text.KeyError{Key: part.key, Err: fmt.Errorf("the %s expression of %s: %w", part.key, e.Kind, err)}
		}
		compiled = append(compiled, clause{part.key, part.status, holds})
	}
	return compiled, nil
}

func (r rule) verdict(live *manifest.Object) Verdict {
	age := freshnessOf(live, conditionsBelow(live.Field("status"))...)
	if age == stale {
		return unobserved
	}
	for _, clause := range r {
		holds, err := clause.holds(live.Object)
		switch {
		case errors.Is(err, errUnusable):
			return unknown("the %s expression %v", clause.key, err)
		case err != nil && !hasStatus(live):
			return progressing("%s (%s: %v)", noStatus.Message, clause.key, err)
		case err != nil:
			return progressing("%s", sentence(clause.key, err.Error()))
		case !holds:
		case clause.status == Healthy:
			return healthy
		default:
			// An undated failure may be that of the spec before, unless there was none.
			final := clause.status == Failed && (age == fresh || live.GetGeneration() <= 1)
			return Verdict{Status: clause.status, Message: cmp.Or(explain(live), "the "+clause.key+" expression is true"), Final: final}
		}
	}
	return progressing("%s", cmp.Or(explain(live), "the current expression is false"))
}
