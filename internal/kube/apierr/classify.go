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
// Classify assumes that a NotFound answers an apply or a create, and so takes it for a missing namespace or the missing
// role of a binding. After a get or a delete it may mean the object itself, so check [apierrors.IsNotFound] first.
func Classify(err error) Kind {
	status, answered := statusOf(err)
	switch {
	case err == nil:
		return None
	case Unreachable(err) || Dropped(err):
		return Transient
	case !answered:
		return Other
	// A webhook chooses its own code, reason and causes, and a policy its own code, so these two are checked before the
	// code.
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

// classifyServerError recognizes the permanent failures that the apiserver reports as a 500.
func classifyServerError(message string) Kind {
	switch {
	case untypedPatch().MatchString(message):
		return Malformed
	case untypedLive().MatchString(message):
		return Other // The stored object no longer fits its CRD.
	case untypedVersion().MatchString(message):
		return StaleManagedFields
	case webhookCall().MatchString(message), conversionCall().MatchString(withoutQuotedText(message)):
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
		return Unauthorized // This came from a proxy, because admission always returns a Status.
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
		return Forbidden // A binding's role is missing. Newer apiservers report its name with the binding's resource.
	}
	return Other
}

func onlyAllocated(details *metav1.StatusDetails) bool {
	otherFault := func(cause metav1.StatusCause) bool { return !allocated().MatchString(cause.Message) }
	return details.Group == "" && details.Kind == "Service" && len(details.Causes) > 0 && !slices.ContainsFunc(details.Causes, otherFault)
}
