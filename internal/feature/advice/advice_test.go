package advice

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

func TestAdviceFollowsItsOwnPartOfAnError(t *testing.T) {
	immutable := func(name, field string) error {
		id := manifest.ID{Kind: "Job", Name: name}
		return &apply.ObjectError{ID: id, Err: &apply.ConsentError{Needs: apply.Consent{Permission: apply.ToRecreate, Object: id}, Err: errors.New(field + " is fixed")}}
	}
	const anew = " to delete the object and create it anew"
	timeout := release.TimeoutError(time.Minute)
	for _, test := range []struct {
		style Style
		err   error
		want  string
	}{
		{Flags, errors.New("plain"), "plain"},
		{Keys, immutable("a", "x"), "Job/a: x is fixed: list Job/a under recreate" + anew},
		{
			Flags, errors.Join(immutable("a", "x"), errors.New("other"), immutable("b", "x")),
			"Job/a: x is fixed: pass --recreate Job/a" + anew + "\nother\nJob/b: x is fixed: pass --recreate Job/b" + anew,
		},
		{Flags, mask.New(nil, "hunter2-hunter2").Error(immutable("a", "hunter2-hunter2")), "Job/a: *** is fixed\npass --recreate Job/a" + anew},
		{Keys, fmt.Errorf("namespace n %w", release.ErrNoNamespace), "namespace n does not exist: set createNamespace"},
		{
			Flags, &apply.UnhealthyError{Cause: timeout, PendingHooks: manifest.PostInstall},
			"waiting for the release to be healthy: timed out after 1m0s (see --timeout)\nThe post-install hooks have not run. " +
				"If these objects need them, leave out --wait, or pass --wait=false.",
		},
	} {
		if got := test.style.Error(test.err); got != test.want {
			t.Errorf("got  %q\nwant %q", got, test.want)
		}
	}
}
