package apply_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

func TestRetryable(t *testing.T) {
	about := func(err error) error { return &ObjectError{Err: err} }
	away, invalid := about(apierrors.NewServiceUnavailable("away")), about(apierrors.NewBadRequest("wrong"))
	for name, test := range map[string]struct {
		err  error
		want bool
	}{
		"none":                {nil, false},
		"away":                {fmt.Errorf("wrapped: %w", away), true},
		"invalid":             {invalid, false},
		"away and invalid":    {errors.Join(away, invalid), false},
		"all away":            {errors.Join(away, about(apierrors.NewTooManyRequests("busy", 1))), true},
		"needs consent":       {about(&ConsentError{Err: errors.New("exists")}), false},
		"slow to be healthy":  {&UnhealthyError{Cause: context.DeadlineExceeded}, true},
		"failed for good":     {&UnhealthyError{Cause: errors.New("failed")}, false},
		"a hook that is slow": {about(&HookError{Err: context.DeadlineExceeded}), true},
	} {
		if got := Retryable(test.err); got != test.want {
			t.Errorf("%s: retryable = %t", name, got)
		}
	}
}

func TestOneCallAppliesAndReturnsTheOutcome(t *testing.T) {
	f := newFixture(t)
	var stored Inventory
	converge := func(objects []*manifest.Object) (Outcome, error) {
		api, err := f.client.Discover(t.Context())
		f.must(err)
		applier := &Applier{Cluster: f.client, API: api, Name: f.name, Namespace: f.namespace, Previous: stored}
		outcome, err := applier.Apply(t.Context(), objects, Options{}, Execution{Checkpoint: func(_ context.Context, intent Outcome) error {
			if len(intent.Inventory) <= len(stored) || f.live("ConfigMap/"+objects[0].GetName()) != nil {
				t.Errorf("the intent, %v, was not stored before the write", intent.Inventory)
			}
			return nil
		}})
		stored = outcome.Inventory
		return outcome, err
	}

	objects := f.parse(configMap("a", "key: null"))
	untouched := objects[0].Clone()
	outcome, err := converge(objects)
	f.must(err)
	f.wantChanges(outcome.Changes, "create ConfigMap/a")
	if !reflect.DeepEqual(objects[0], untouched) {
		t.Errorf("the caller's object was changed to %v", objects[0])
	}

	outcome, err = converge(f.parse(configMap("b", ""), service("type: Wrong,")))
	if about, found := errors.AsType[*ObjectError](err); !found || about.Kind != "Service" || Retryable(err) || len(outcome.Changes) > 0 {
		t.Errorf("a refused apply gave %v, %v", outcome.Changes, err)
	}
	outcome, err = converge(f.parse(configMap("b", "")))
	f.must(err)
	f.wantChanges(outcome.Changes, "create ConfigMap/b", "prune ConfigMap/a")
}
