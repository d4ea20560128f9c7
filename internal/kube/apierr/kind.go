package apierr

import "strconv"

// Kind is a class of failures that call for the same response.
type Kind int

const (
	// None is the kind of a nil error.
	None Kind = iota
	// Other is any failure without a kind of its own, such as the object's NotFound, a Conflict or a cancelled context.
	Other
	// Transient is unrelated to the object: a refused, reset or dropped connection, a 429, or a 5xx of no other kind.
	Transient
	// WebhookDown is an admission or conversion webhook that could not be called.
	WebhookDown
	// NoDryRun is a webhook that does not support dry runs.
	NoDryRun
	// Unserved is a resource that the apiserver does not serve, as in the moment after its CRD is created.
	Unserved
	// Unauthorized is a user who is unknown, or may not use this verb on this resource.
	Unauthorized
	// NoNamespace is a namespace that does not exist.
	NoNamespace
	// AwaitsController is a pod's ServiceAccount that does not exist yet, or a quota that has no status yet.
	AwaitsController
	// Forbidden is a rejection by built-in admission or RBAC that depends on other objects: a LimitRange, a quota, a
	// namespace's labels, a missing class or Role, or an attempt to grant permissions that the user does not have.
	Forbidden
	// PolicyDenied is a rejection by a ValidatingAdmissionPolicy.
	PolicyDenied
	// WebhookDenied is a rejection by an admission webhook, whatever code and causes the webhook chose.
	WebhookDenied
	// Allocated is a Service whose only fault is an address or a node port that is taken.
	Allocated
	// Malformed is an object that server-side apply cannot type: an unknown field, a wrong type or a duplicate key.
	Malformed
	// StaleManagedFields is an object that server-side apply cannot convert to the version of an old entry in its
	// managedFields, as when it has a field which that version lacks.
	StaleManagedFields
	// Invalid is a fault of the object itself: it cannot be decoded, fails validation or is too large.
	Invalid
)

var kindNames = [...]string{
	None: "None", Other: "Other", Transient: "Transient", WebhookDown: "WebhookDown", NoDryRun: "NoDryRun",
	Unserved: "Unserved", Unauthorized: "Unauthorized", NoNamespace: "NoNamespace", AwaitsController: "AwaitsController",
	Forbidden: "Forbidden", PolicyDenied: "PolicyDenied", WebhookDenied: "WebhookDenied", Allocated: "Allocated",
	Malformed: "Malformed", StaleManagedFields: "StaleManagedFields", Invalid: "Invalid",
}

func (k Kind) String() string {
	if k < 0 || int(k) >= len(kindNames) {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return kindNames[k]
}
