package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/topoform/topoform/internal/kube/apierr"
	"github.com/topoform/topoform/manifest"
)

var (
	// ErrEmptyRender is returned instead of pruning a whole release, as when a values file disables a chart by mistake.
	ErrEmptyRender = errors.New("the chart rendered no objects, so everything would be pruned")
	// ErrPlanOutdated is returned when a read-only run finds that a write is needed after all. Make a new plan.
	ErrPlanOutdated = errors.New("the cluster has changed since the plan was made")
)

// ObjectError is a failure that concerns one object. The failures of several objects are combined with [errors.Join].
type ObjectError struct {
	manifest.ID

	// Source is the template that rendered the object, if any.
	Source string
	Err    error
}

func (e *ObjectError) Error() string {
	if e.Source == "" {
		return fmt.Sprintf("%s: %v", e.ID, e.Err)
	}
	return fmt.Sprintf("%s (%s): %v", e.ID, e.Source, e.Err)
}

func (e *ObjectError) Unwrap() error { return e.Err }

// objectError wraps err in an [ObjectError]. It returns nil if err is nil.
func objectError(id manifest.ID, source string, err error) error {
	if err == nil {
		return nil
	}
	return &ObjectError{ID: id, Source: source, Err: err}
}

// Permission names a risky action that a plan takes only if its [Options] allow it.
type Permission string

// The permissions.
const (
	// ToAdopt is granted by [Options.Adopt].
	ToAdopt Permission = "adopt"
	// ToDelete and ToLoseFields are granted by [Options.AllowDelete]. They allow deleting an object, and removing
	// fields that are in use from a CRD.
	ToDelete     Permission = "delete"
	ToLoseFields Permission = "loseFields"
	// ToRecreate and ToDeleteFirst are granted by [Options.Recreate]. They allow replacing an object of the chart, and
	// deleting an obsolete object before its successor is written.
	ToRecreate    Permission = "recreate"
	ToDeleteFirst Permission = "deleteFirst"
)

// Consent is a permission for one object. The zero value means that no consent is needed.
type Consent struct {
	Permission Permission  `json:"permission"`
	Object     manifest.ID `json:"object"`
}

// ConsentError is returned for a refused change that the caller can allow through [Options].
type ConsentError struct {
	Needs Consent
	Err   error
}

func (e *ConsentError) Error() string { return e.Err.Error() }
func (e *ConsentError) Unwrap() error { return e.Err }

func needsConsent(permission Permission, id manifest.ID, format string, args ...any) error {
	return &ConsentError{Needs: Consent{permission, id}, Err: fmt.Errorf(format, args...)}
}

// HookError is the failure of a hook or a test. It is wrapped in an [ObjectError].
type HookError struct {
	Event manifest.HookEvent
	Err   error
}

func (e *HookError) Error() string { return fmt.Sprintf("%s hook: %v", e.Event, e.Err) }
func (e *HookError) Unwrap() error { return e.Err }

// UnhealthyError is returned when a wait ends before all objects are healthy.
type UnhealthyError struct {
	Objects []Health
	// Cause is why the wait ended: the context's cause, or the permanent failure of an object.
	Cause error
	// PendingHooks names the event whose hooks did not run because they were waiting for the objects, if any.
	PendingHooks manifest.HookEvent
}

func (e *UnhealthyError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "waiting for the release to be healthy: %v", e.Cause)
	for _, health := range e.Objects {
		fmt.Fprintf(&text, "\n%s: %s%s", health.ID, health.Message, health.Diagnosis)
	}
	if e.PendingHooks != "" {
		fmt.Fprintf(&text, "\nThe %s hooks have not run.", e.PendingHooks)
	}
	return text.String()
}

func (e *UnhealthyError) Unwrap() error { return e.Cause }

// Retryable reports whether the same apply could succeed later without intervention. That is the case when every
// failure in err is temporary, such as a timeout or a webhook that is down. Otherwise the chart, the options or the
// cluster has to change first.
func Retryable(err error) bool {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As would do.
	case nil:
		return false
	case apierrors.APIStatus:
		status := &apierrors.StatusError{ErrStatus: err.Status()}
		return isTemporary(status) || apierr.Classify(status) == apierr.Transient || apierrors.IsConflict(status)
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(err error) bool { return !Retryable(err) })
	case interface{ Unwrap() error }:
		if Retryable(err.Unwrap()) {
			return true
		}
	}
	return slices.Contains([]error{context.DeadlineExceeded, context.Canceled, ErrPlanOutdated}, err) ||
		apierr.Unreachable(err) || apierr.Dropped(err)
}

// isTemporary reports whether a failure is unrelated to the object and may go away by itself. A 500 does not count: the
// client has already retried the request, and some 500s are permanent.
func isTemporary(err error) bool {
	switch apierr.Classify(err) {
	case apierr.WebhookDown, apierr.AwaitsController:
		return true
	case apierr.Transient:
		return !apierrors.IsInternalError(err)
	default:
		return false
	}
}
