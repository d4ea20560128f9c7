package apierr

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UnknownFields lists the fields of a [Malformed] object that its schema lacks, as server-side apply prints them:
// .spec.containers[name="app"].imagee. The apiserver names only the first of each map.
func UnknownFields(err error) []string {
	var paths []string
	for _, fault := range typingFaults(err) {
		path, unknown := strings.CutSuffix(fault, undeclared)
		if unknown && strings.HasPrefix(path, ".") {
			paths = append(paths, path)
		}
	}
	return paths
}

// typingFaults lists what server-side apply holds against a Malformed object.
func typingFaults(err error) []string {
	status, _ := statusOf(err)
	opening := untypedPatch().FindString(status.Message)
	if opening == "" {
		return nil
	}
	return typingFault().FindAllString(status.Message[len(opening):], -1)
}

// NullFields lists the nulls that a custom resource's schema refuses, such as spec.ports[0].name.
func NullFields(err error) []string {
	var fields []string
	for _, cause := range validationCauses(err) {
		if cause.Type == metav1.CauseTypeTypeInvalid && strings.HasPrefix(cause.Message, `Invalid value: "null"`) {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// ImmutableFields lists the fields that an update was refused for changing, by validation, a CEL rule or a webhook
// that gives causes. Any other fault, such as a typo, is no reason to replace a live object.
func ImmutableFields(err error) []string {
	if kind := Classify(err); kind != Invalid && kind != WebhookDenied {
		return nil
	}
	status, _ := statusOf(err)
	var fields []string
	for _, cause := range status.Details.Causes {
		if cause.Field != "" && immutable().MatchString(reason(cause)) {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// reason is a cause's message without the value that precedes it and the diff that may follow.
func reason(cause metav1.StatusCause) string {
	line, _, _ := strings.Cut(unquoted(cause.Message), "\n")
	return line[max(0, strings.LastIndex(line, "}: ")):]
}

// Blames reports whether the apiserver objects to a field, such as "spec.trafficDistribution", among others or alone.
func Blames(err error, path string) bool {
	return slices.Contains(BlamedFields(err), path)
}

// BlamesOnly reports whether the apiserver objects to a field and to nothing else. The request is then worth
// repeating without it.
func BlamesOnly(err error, path string) bool {
	return slices.Equal(slices.Compact(BlamedFields(err)), []string{path})
}

// BlamesPodResources reports a pod whose only fault is in its requests and limits, which a LimitRange may have defaulted.
func BlamesPodResources(err error) bool {
	status, _ := statusOf(err)
	blamed := BlamedFields(err)
	return status.Details.Kind == "Pod" && len(blamed) > 0 &&
		!slices.ContainsFunc(blamed, func(field string) bool { return !strings.Contains(field, ".resources.") })
}

// BlamedFields lists the fields that the apiserver objects to, such as spec.ports[0].name.
func BlamedFields(err error) []string {
	var fields []string
	for _, cause := range validationCauses(err) {
		fields = append(fields, cause.Field)
	}
	for _, path := range UnknownFields(err) {
		fields = append(fields, path[1:])
	}
	return fields
}

func validationCauses(err error) []metav1.StatusCause {
	status, _ := statusOf(err)
	if status.Reason != metav1.StatusReasonInvalid || Policy(err) != "" {
		return nil
	}
	return status.Details.Causes
}
