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
	// ErrEmptyRender refuses to prune a whole release, as a values file that switches a chart off by mistake would.
	ErrEmptyRender = errors.New("the chart rendered no objects, so everything would be pruned")
	// ErrPlanOutdated says that a read-only run has met something that needs a write. Plan again.
	ErrPlanOutdated = errors.New("the cluster has changed since the plan was made")
)

// ObjectError is a failure about one object. Several are joined by [errors.Join].
type ObjectError struct {
	manifest.ID

	// Source is the template that rendered the object, if one did.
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

// objectError returns nil for a nil err.
func objectError(id manifest.ID, source string, err error) error {
	if err == nil {
		return nil
	}
	return &ObjectError{ID: id, Source: source, Err: err}
}

// Permission is something that a plan does only where its [Options] say so.
type Permission string

// The permissions.
const (
	// ToAdopt is [Options.Adopt].
	ToAdopt Permission = "adopt"
	// ToDelete and ToLoseFields are [Options.AllowDelete], for an object and for fields that leave a CRD.
	ToDelete     Permission = "delete"
	ToLoseFields Permission = "loseFields"
	// ToRecreate and ToDeleteFirst are [Options.Recreate], for an object in the chart and for one that has left it.
	ToRecreate    Permission = "recreate"
	ToDeleteFirst Permission = "deleteFirst"
)

// Consent is a permission for one object. The zero Consent is none.
type Consent struct {
	Permission Permission  `json:"permission"`
	Object     manifest.ID `json:"object"`
}

// ConsentError refuses a change that the caller could allow.
type ConsentError struct {
	Needs Consent
	Err   error
}

func (e *ConsentError) Error() string { return e.Err.Error() }
func (e *ConsentError) Unwrap() error { return e.Err }

func needsConsent(permission Permission, id manifest.ID, format string, args ...any) error {
	return &ConsentError{Needs: Consent{permission, id}, Err: fmt.Errorf(format, args...)}
}

// HookError is the failure of a hook or a test. It stands inside an [ObjectError].
type HookError struct {
	Event manifest.HookEvent
	Err   error
}

func (e *HookError) Error() string { return fmt.Sprintf("%s hook: %v", e.Event, e.Err) }
func (e *HookError) Unwrap() error { return e.Err }

// UnhealthyError ends a wait.
type UnhealthyError struct {
	Objects []Health
	// Cause is why the wait ended: the context's cause, or an object that has failed for good.
	Cause error
	// PendingHooks names the event whose hooks were held back until all was healthy, if there is one.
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

// Retryable reports whether the same apply could succeed later with nobody's help: every failure in err is of
// something that was away, busy or slow. Otherwise the chart, the options or the cluster has to change first.
func Retryable(err error) bool {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As would do.
	case nil:
		return false
	case apierrors.APIStatus:
		refusal := &apierrors.StatusError{ErrStatus: err.Status()}
		return isPassing(refusal) || apierr.Classify(refusal) == apierr.Transient || apierrors.IsConflict(refusal)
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

// isPassing reports a failure that says nothing about the object, and that time alone may cure. A 500 is not one:
// the client has repeated the request already, and some are permanent.
func isPassing(err error) bool {
	switch apierr.Classify(err) {
	case apierr.WebhookDown, apierr.AwaitsController:
		return true
	case apierr.Transient:
		return !apierrors.IsInternalError(err)
	default:
		return false
	}
}
