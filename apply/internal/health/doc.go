// Package health judges live objects by what their own controllers mean by healthy. It makes no requests.
//
// A [Judge] takes the first of these that knows the object's kind:
//
//  1. The user's CEL expressions.
//  2. The rule for a built-in kind.
//  3. The expressions in rules.yaml.
//  4. The conventions of custom resources: their conditions, and then their Ready column.
package health
