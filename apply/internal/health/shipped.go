package health

import (
	_ "embed"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

//go:embed rules.yaml
var rulesYAML []byte

// shippedRules parses rules.yaml on first use. Each rule is compiled when its kind is first judged.
var shippedRules = sync.OnceValues(func() (map[schema.GroupKind]func() (rule, error), error) {
	var exprs []Expr
	err := yaml.UnmarshalStrict(rulesYAML, &exprs)
	rules := make(map[schema.GroupKind]func() (rule, error), len(exprs))
	for _, expr := range exprs {
		rules[expr.GroupKind()] = sync.OnceValues(expr.compile)
	}
	return rules, err
})

// shippedRule returns the rule from rules.yaml for a kind, or nil.
func shippedRule(kind schema.GroupKind) (rule, error) {
	rules, err := shippedRules()
	if err != nil || rules[kind] == nil {
		return nil, err
	}
	return rules[kind]()
}
