package apply

import "github.com/topoform/topoform/apply/internal/health"

// HealthCheck defines when the objects of one kind are healthy. It has the format of an entry in Flux's
// healthCheckExprs.
//
// The expressions are in CEL, and their variables are the object's top-level fields. They are tried in the
// order of the fields, and the first that is true decides. If none is, the object is still in progress.
type HealthCheck struct {
	// APIVersion selects the API group. The version is ignored.
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	InProgress string `json:"inProgress,omitempty"`
	// Failed ends a wait immediately, provided that the status belongs to the current generation.
	Failed string `json:"failed,omitempty"`
	// Current is the only expression that is required.
	Current string `json:"current"`
}

// Validate returns an error if a field is missing, or if an expression does not compile or cannot return a bool.
func (c HealthCheck) Validate() error {
	return health.Expr(c).Validate()
}

// ValidateHealthChecks validates each check, and returns an error if two checks are for the same kind.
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
