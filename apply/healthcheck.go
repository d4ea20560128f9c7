package apply

import "github.com/topoform/topoform/apply/internal/health"

// HealthCheck says when the objects of one kind are healthy. It is an entry of Flux's healthCheckExprs.
//
// The expressions are in CEL, and their variables are the object's top-level fields. They are tried in the
// order of the fields, and the first that is true decides. If none is, the object is still in progress.
type HealthCheck struct {
	// APIVersion is matched by its group alone.
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	InProgress string `json:"inProgress,omitempty"`
	// Failed ends a wait at once, provided that the status is that of the current generation.
	Failed string `json:"failed,omitempty"`
	// Current is the only expression that is required.
	Current string `json:"current"`
}

// Validate reports a field that is missing, or an expression that does not compile or cannot be a bool.
func (c HealthCheck) Validate() error {
	return health.Expr(c).Validate()
}

// ValidateHealthChecks validates each check, and reports a kind that has two.
func ValidateHealthChecks(checks []HealthCheck) error {
	_, err := newJudge(checks)
	return err
}

func newJudge(checks []HealthCheck) (*health.Judge, error) {
	exprs := make([]health.Expr, len(checks))
	for i, check := range checks {
		exprs[i] = health.Expr(check)
	}
	return health.NewJudge(exprs)
}
