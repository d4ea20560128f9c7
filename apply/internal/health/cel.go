package health

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
)

// costLimit is the apiserver's limit for one validation rule, about a tenth of a second.
const costLimit = 1_000_000

// errUnusable marks an error in the expression itself, as opposed to a field that the object does not have yet.
var errUnusable = errors.New("cannot be evaluated")

// predicate evaluates an expression, whose variables are the object's top-level fields.
type predicate func(object map[string]any) (bool, error)

// environment has the libraries that Flux offers.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Sets(), ext.Encoders())
})

func compilePredicate(source string) (predicate, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	env, err = env.Extend(declareVariables(env, parsed)...)
	if err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("its result is of type %s, and must be a bool", result)
	}
	// OptOptimize also compiles constant regular expressions now, while an error can still be reported with its line.
	program, err := env.Program(checked, cel.CostLimit(costLimit), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	return func(object map[string]any) (bool, error) { return evaluate(program, object) }, nil
}

// declareVariables declares every identifier in the expression as dynamic, because a kind may have any top-level field.
// The type checker still finds unknown functions and results that cannot be a bool.
func declareVariables(env *cel.Env, parsed *cel.Ast) []cel.EnvOption {
	var declared []cel.EnvOption
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if _, isType := env.CELTypeProvider().FindIdent(ident.AsIdent()); !isType {
			declared = append(declared, cel.Variable(ident.AsIdent(), cel.DynType))
		}
	}
	return declared
}

// firstIssue returns only the first issue, because the later ones are usually its consequences.
func firstIssue(issues *cel.Issues) error {
	issue := issues.Errors()[0]
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	if issue.Location.Line() < 1 {
		return errors.New(message)
	}
	return fmt.Errorf("at %d:%d: %s", issue.Location.Line(), issue.Location.Column()+1, message)
}

func evaluate(program cel.Program, object map[string]any) (bool, error) {
	result, _, err := program.Eval(object)
	if err != nil {
		// cel-go has no error type for mismatched operand types, so the message has to be matched.
		if _, tooCostly := errors.AsType[interpreter.EvalCancelledError](err); tooCostly || strings.HasPrefix(err.Error(), "no such overload") {
			return false, fmt.Errorf("%w: %w", errUnusable, err)
		}
		return false, err
	}
	holds, isBool := result.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("%w: its result is of type %s, and must be a bool", errUnusable, result.Type().TypeName())
	}
	return holds, nil
}
