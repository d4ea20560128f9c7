package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Hints supply information that is not in the object. Each function may send a request, so it is called only if nothing
// else decides. Either may be nil.
type Hints struct {
	// ReadyColumn returns what `kubectl get` shows of a custom resource in a column called Ready, and whether
	// there is such a column. A cell without a value is "".
	ReadyColumn func() (cell string, printed bool)
	// BindsOnFirstUse reports whether a claim's class waits for its first consumer.
	BindsOnFirstUse func() bool
}

// Judge decides the health of objects. It is safe for concurrent use. The zero value has no custom health checks.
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

// Covers returns false for the kinds that are healthy as soon as they exist.
func (j *Judge) Covers(kind schema.GroupKind) bool {
	return j.rules[kind] != nil || builtInRules[kind] != nil || !kinds.BuiltIn(kind)
}

// Verdict judges an object that exists.
func (j *Judge) Verdict(live *manifest.Object, hints Hints) Verdict {
	verdict := j.byKind(live, hints)
	// A finished Job keeps its result while it is being deleted after its ttlSecondsAfterFinished.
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
	case builtInRules[kind] != nil:
		return builtInRules[kind](live, hints)
	case kinds.BuiltIn(kind):
		return healthy
	default:
		return customResourceVerdict(live, hints)
	}
}
