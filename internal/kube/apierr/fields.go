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
	for _, fault := range typingErrors(err) {
		path, unknown := strings.CutSuffix(fault, undeclared)
		if unknown && strings.HasPrefix(path, ".") {
			paths = append(paths, path)
		}
	}
	return paths
}

// typingErrors splits the message of a Malformed error into its individual errors.
func typingErrors(err error) []string {
	status, _ := statusOf(err)
	opening := untypedPatch().FindString(status.Message)
	if opening == "" {
		return nil
	}
	return typingError().FindAllString(status.Message[len(opening):], -1)
}

// NullFields lists the null fields that a custom resource's schema rejects, such as spec.ports[0].name.
func NullFields(err error) []string {
	var fields []string
	for _, cause := range validationCauses(err) {
		if cause.Type == metav1.CauseTypeTypeInvalid && strings.HasPrefix(cause.Message, `Invalid value: "null"`) {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// ImmutableFields lists the fields that an update may not change, as reported by validation, a CEL rule or a webhook
// that gives causes. It ignores other invalid fields, because a typo is no reason to replace a live object.
func ImmutableFields(err error) []string {
	if kind := Classify(err); kind != Invalid && kind != WebhookDenied {
		return nil
	}
	status, _ := statusOf(err)
	var fields []string
	for _, cause := range status.Details.Causes {
		if cause.Field != "" && immutable().MatchString(causeReason(cause)) {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// causeReason returns a cause's message without the quoted value before it and the diff that may follow it.
func causeReason(cause metav1.StatusCause) string {
	line, _, _ := strings.Cut(withoutQuotedText(cause.Message), "\n")
	return line[max(0, strings.LastIndex(line, "}: ")):]
}

// Blames reports whether a field, such as "spec.trafficDistribution", is among those that the apiserver rejected.
func Blames(err error, path string) bool {
	return slices.Contains(BlamedFields(err), path)
}

// BlamesOnly reports whether the field is the only one that the apiserver rejected, so that a retry without it may
// succeed.
func BlamesOnly(err error, path string) bool {
	return slices.Equal(slices.Compact(BlamedFields(err)), []string{path})
}

// BlamesPodResources reports whether a pod was rejected only for its requests and limits, which a LimitRange may have
// defaulted.
func BlamesPodResources(err error) bool {
	status, _ := statusOf(err)
	blamed := BlamedFields(err)
	return status.Details.Kind == "Pod" && len(blamed) > 0 &&
		!slices.ContainsFunc(blamed, func(field string) bool { return !strings.Contains(field, ".resources.") })
}

// BlamedFields lists the fields that the apiserver rejected, such as spec.ports[0].name.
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
