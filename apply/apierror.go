package apply

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// The apiserver tells these failures apart only in words.

func says(err error, phrases ...string) bool {
	return err != nil && containsAny(err.Error(), phrases...)
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func causes(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil {
		return status.Status().Details.Causes
	}
	return nil
}

// unauthorized tells a missing right from an admission plugin's denial.
func unauthorized(err error) bool {
	return apierrors.IsForbidden(err) && says(err, "cannot patch resource", "cannot create resource")
}

// unreachable reports a failure that says nothing about the object: a webhook or an API is not up.
func unreachable(err error) bool {
	return says(err, "failed calling webhook", "conversion webhook for") ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsServerTimeout(err) ||
		utilnet.IsConnectionReset(err) || utilnet.IsHTTP2ConnectionLost(err)
}

// lacksServiceAccount reports a pod that came before its service account, which a controller may make.
func lacksServiceAccount(err error) bool {
	return apierrors.IsForbidden(err) && says(err, "error looking up service account")
}

// premature reports a dry run that could not judge the object, for want of what an earlier stage makes.
func premature(err error) bool {
	return unreachable(err) || lacksServiceAccount(err) ||
		says(err, "does not support dry run", "no PriorityClass with name", "status unknown for quota") ||
		apierrors.IsNotFound(err) && says(err, "roles.rbac.authorization.k8s.io")
}

// unserved reports that the apiserver has no such resource, as for a moment after its CRD is created.
func unserved(err error) bool {
	return apierrors.IsNotFound(err) && says(err, "the server could not find the requested resource")
}

// immutableFields lists the fields that an update was refused for changing. Any other Invalid, such
// as a typo, is no reason to replace a live object.
func immutableFields(err error) []string {
	var fields []string
	for _, cause := range causes(err) {
		// A message quotes the value before it gives the reason, and the value may say anything.
		reason, _, _ := strings.Cut(cause.Message, "\n")
		reason = reason[max(0, strings.LastIndex(reason, `": `), strings.LastIndex(reason, "}: ")):]
		if apierrors.IsInvalid(err) && containsAny(strings.ToLower(reason),
			"immutable", "may not change", "may not be changed", "cannot change", "cannot be changed", "updates to ") {
			fields = append(fields, cause.Field)
		}
	}
	return slices.Compact(fields)
}

// explain rewords what server-side apply says of an object that does not fit its schema.
func explain(err error) error {
	if found := causes(err); len(found) == 1 && found[0].Field == "patch" { // It quotes the whole object.
		parts := strings.Split(found[0].Message, `}": `)
		return errors.New(parts[len(parts)-1])
	}
	if !malformed(err) {
		return err
	}
	_, details, _ := strings.Cut(err.Error(), "): ")
	details = strings.ReplaceAll(strings.TrimPrefix(details, "errors:\n  "), "\n  ", "; ")
	return errors.New(strings.ReplaceAll(details, undeclared, ": unknown field"))
}

const undeclared = ": field not declared in schema"

func malformed(err error) bool {
	return says(err, "failed to create typed patch object")
}
