// Package fieldsupport tells from an apiserver's error whether one field was what it objected to.
// A path is dotted, such as "spec.trafficDistribution".
package fieldsupport

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Refused reports whether err objects to that field and to nothing else: every cause is on it, or it is
// the one that the schema lacks. The request is then worth repeating without the field.
func Refused(err error, path string) bool {
	fields := blamedFields(err)
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(field string) bool { return field != path })
}

// Blamed reports whether err objects to that field, among others or alone.
func Blamed(err error, path string) bool {
	return slices.Contains(blamedFields(err), path)
}

func blamedFields(err error) []string {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return nil
	}
	var fields []string
	status := answer.Status()
	if status.Reason == metav1.StatusReasonInvalid && status.Details != nil {
		for _, cause := range status.Details.Causes {
			fields = append(fields, cause.Field)
		}
		return fields
	}
	// Server-side apply names the fields that the schema lacks only in its message, one to a line.
	for line := range strings.Lines(status.Message) {
		if before, _, found := strings.Cut(line, ": field not declared in schema"); found {
			fields = append(fields, strings.TrimPrefix(before[strings.LastIndex(before, " ")+1:], "."))
		}
	}
	return fields
}
