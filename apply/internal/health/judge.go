package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Hints give what an object does not say of itself. Each may cost a request, and is called only when
// nothing else decides. Either may be nil.
type Hints struct {
	// ReadyColumn returns what `kubectl get` shows of a custom resource in a column called Ready, and whether
	// there is such a column. A cell without a value is "".
	ReadyColumn func() (cell string, printed bool)
	// BindsOnFirstUse reports whether a claim's class waits for its first consumer.
	BindsOnFirstUse func() bool
}

// Judge gives verdicts. It is safe for concurrent use, and its zero value has no expressions of the user's.
type Judge struct {
	rules map[schema.GroupKind]rule
}

// NewJudge compiles the user's expressions, which take the place of any other rule for their kinds.
func NewJudge(exprs []Expr) (*Judge, error) {
	rules := make(map[schema.GroupKind]rule, len(exprs))
	for _, expr := range exprs {
		compiled, err := expr.compile()
		if err != nil {
			return nil, err
		}
		if rules[expr.GroupKind()] != nil {
			return nil, fmt.Errorf("%s has two health checks; merge them, since versions are not told apart", expr.GroupKind())
		}
		rules[expr.GroupKind()] = compiled
	}
	return &Judge{rules}, nil
}

// Covers tells the kinds that take time to work from those that are ready once they exist.
func (j *Judge) Covers(kind schema.GroupKind) bool {
	return j.rules[kind] != nil || builtIn[kind] != nil || !kinds.BuiltIn(kind)
}

// Verdict judges an object that exists.
func (j *Judge) Verdict(live *manifest.Object, hints Hints) Verdict {
	verdict := j.byKind(live, hints)
	// A Job that deletes itself when it has finished still has an outcome.
	finishedJob := live.ID().GroupKind() == kindJob && (verdict.Status == Healthy || verdict.Final)
	if live.GetDeletionTimestamp() != nil && !finishedJob {
		return progressing("it is being deleted")
	}
	return verdict
}

func (j *Judge) byKind(live *manifest.Object, hints Hints) Verdict {
	switch kind := live.ID().GroupKind(); {
	case j.rules[kind] != nil:
		return j.rules[kind].verdict(live)
	case builtIn[kind] != nil:
		return builtIn[kind](live, hints)
	case kinds.BuiltIn(kind):
		return healthy
	default:
		return customResource(live, hints)
	}
}
