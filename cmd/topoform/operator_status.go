package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/operator"
	"github.com/topoform/topoform/release"
)

// operatorStatusOf returns what a release's operator says of it. That is nil if it has none, or if the user may not
// read the operator's namespace.
func operatorStatusOf(ctx context.Context, client *cluster.Client, of release.Summary) *operator.Status {
	namespace, name, isOperated := strings.Cut(of.Operator, "/")
	if !isOperated {
		return nil
	}
	status, err := operator.ReadStatus(ctx, client, namespace, name)
	if err != nil {
		return nil
	}
	maps.DeleteFunc(status.Failures, func(key, _ string) bool { return key != of.Namespace+"/"+of.Name })
	return status
}

// isFailing takes nil for a status that is not known.
func isFailing(status *operator.Status) bool {
	return status != nil && (status.Stopped || status.InputsError != "" || len(status.Failures) > 0)
}

// operatorLines takes nil for a status that is not known.
func operatorLines(status *operator.Status, prefix string) (lines []string) {
	if status == nil {
		return nil
	}
	add := func(format string, args ...any) {
		lines = append(lines, prefix+strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n    "))
	}
	if status.Stopped {
		add("not running: nobody holds its Lease, so no change is applied and no drift is repaired")
	}
	if status.Bundle != "" {
		add("runs bundle %s", status.Bundle)
	}
	if status.NextBundle != "" {
		add("has not applied all of bundle %s", status.NextBundle)
	}
	if status.InputsError != "" {
		add("its newest inputs are not in force: %s", status.InputsError)
	}
	for _, key := range slices.Sorted(maps.Keys(status.Failures)) {
		add("fails on release %s: %s", key, status.Failures[key])
	}
	for _, condition := range status.Conditions {
		if condition.Message != "" { // One that is as expected has none.
			add("%s is %s: %s", condition.Type, condition.Status, condition.Message)
		}
	}
	return lines
}
