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

// operatorStatusOf returns the status of a release's operator, with only that release's failures. It returns nil if the
// release has no operator, or if the status cannot be read.
func operatorStatusOf(ctx context.Context, client *cluster.Client, summary release.Summary) *operator.Status {
	namespace, name, isOperated := strings.Cut(summary.Operator, "/")
	if !isOperated {
		return nil
	}
	status, err := operator.ReadStatus(ctx, client, namespace, name)
	if err != nil {
		return nil
	}
	maps.DeleteFunc(status.Failures, func(key, _ string) bool { return key != summary.Namespace+"/"+summary.Name })
	return status
}

// isFailing is false for a nil status.
func isFailing(status *operator.Status) bool {
	return status != nil && (status.Stopped || status.InputsError != "" || len(status.Failures) > 0)
}

// operatorLines formats a status, which may be nil, with prefix before each line.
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
		if condition.Message != "" { // A condition in its normal state has no message.
			add("%s is %s: %s", condition.Type, condition.Status, condition.Message)
		}
	}
	return lines
}
