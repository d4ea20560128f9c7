// Package health decides whether a live object is healthy, based on the status that its controller reports. It sends no
// requests.
//
// [Judge.Verdict] is the entry point. It uses the first of these that covers the object's kind:
//
//  1. The user's CEL expressions.
//  2. The rule for a built-in kind.
//  3. The expressions in rules.yaml.
//  4. The conventions of custom resources: their conditions, and then their Ready column.
package health
