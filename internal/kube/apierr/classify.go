package apierr

import (
	"net/http"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Classify returns the kind of a failure.
//
// Two answers read the same as an object's own NotFound: a missing namespace, and the missing role of a binding.
// Classify takes them as answers to an apply or a create. After any other verb, ask [apierrors.IsNotFound] first.
func Classify(err error) Kind {
	status, answered := statusOf(err)
	switch {
	case err == nil:
		return None
	case Unreachable(err) || Dropped(err):
		return Transient
	case !answered:
		return Other
	// A webhook chooses its code, reason and causes, and a policy its code, so these two come first.
	case webhookDenial().MatchString(status.Message):
		return WebhookDenied
	case Policy(err) != "":
		return PolicyDenied
	case status.Code >= http.StatusInternalServerError || status.Code == http.StatusTooManyRequests:
		return classifyServerError(status.Message)
	}

	switch status.Code {
	case http.StatusUnauthorized:
		return Unauthorized
	case http.StatusForbidden:
		return classifyForbidden(err, status)
	case http.StatusNotFound:
		return classifyNotFound(err, status.Details)
	case http.StatusBadRequest:
		if webhookDryRun().MatchString(status.Message) {
			return NoDryRun
		}
		return Invalid
	case http.StatusUnprocessableEntity:
		if onlyAllocated(status.Details) {
			return Allocated
		}
		return Invalid
	case http.StatusRequestEntityTooLarge:
		return Invalid
	}
	return Other
}

// Policy returns the name of the ValidatingAdmissionPolicy that denied the request, or "".
func Policy(err error) string {
	status, _ := statusOf(err)
	for _, cause := range status.Details.Causes {
		match := policyDenial().FindStringSubmatch(cause.Message)
		if match != nil && !webhookDenial().MatchString(status.Message) {
			return match[1]
		}
	}
	return ""
}

// classifyServerError finds the verdicts among the errors that the apiserver has no code for.
func classifyServerError(message string) Kind {
	switch {
	case untypedPatch().MatchString(message):
		return Malformed
	case untypedLive().MatchString(message):
		return Other // The stored object no longer fits its CRD.
	case untypedVersion().MatchString(message):
		return StaleManagedFields
	case webhookCall().MatchString(message), conversionCall().MatchString(unquoted(message)):
		return WebhookDown
	case undecodable().MatchString(message), tooLarge().MatchString(message):
		return Invalid
	case allocated().MatchString(message):
		return Allocated // A healthCheckNodePort.
	}
	return Transient
}

func classifyForbidden(err error, status metav1.Status) Kind {
	switch {
	case missingRight().MatchString(status.Message):
		return Unauthorized
	case apierrors.IsUnexpectedServerError(err):
		return Unauthorized // A proxy's answer, since admission always gives a Status.
	case missingController().MatchString(status.Message):
		return AwaitsController
	}
	return Forbidden
}

func classifyNotFound(err error, missing *metav1.StatusDetails) Kind {
	switch {
	case apierrors.IsUnexpectedServerError(err) || missing.Kind == "":
		return Unserved
	case missing.Group == "" && missing.Kind == "namespaces":
		return NoNamespace
	case missing.Group == rbacv1.GroupName:
		return Forbidden // The role of a binding. Newer apiservers give its name with the binding's resource.
	}
	return Other
}

func onlyAllocated(details *metav1.StatusDetails) bool {
	otherFault := func(cause metav1.StatusCause) bool { return !allocated().MatchString(cause.Message) }
	return details.Group == "" && details.Kind == "Service" && len(details.Causes) > 0 && !slices.ContainsFunc(details.Causes, otherFault)
}
