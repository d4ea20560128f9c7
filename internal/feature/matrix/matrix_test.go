package matrix_test

import (
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render/fit"
	"github.com/topoform/topoform/topology"
)

func TestSharingARenderChangesNoCase(t *testing.T) {
	for name, test := range map[string]struct {
		spec   release.Spec
		shares bool
	}{
		"computed": {release.Spec{Name: "a", Chart: "../../../examples/golden/chart", Values: []release.Layer{{File: "../../../examples/golden/values.yaml.gotmpl"}}}, true},
		"fitted":   {release.Spec{Name: "a", Chart: "builtin:service", Fit: []fit.Rule{{Target: "Deployment/*", With: []fit.Adjustment{fit.Replicas}, Pool: fit.ControlPlane}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			prepared, err := release.Prepare(t.Context(), test.spec)
			if err != nil {
				t.Fatal(err)
			}
			var cases []matrix.Case
			for _, test.spec.Topology = range topology.Profiles() {
				env, err := test.spec.Offline()
				if err != nil {
					t.Fatal(err)
				}
				cases = append(cases, matrix.Case{Name: test.spec.Topology, Environment: env})
			}
			var mutex sync.Mutex
			renders, seen := 0, 0
			err = matrix.Each(t.Context(), prepared, cases, func(shared matrix.Rendered) error {
				mutex.Lock()
				defer mutex.Unlock()
				renders++
				for _, c := range shared.Cases {
					seen++
					alone, err := matrix.Render(t.Context(), prepared, c)
					if d := cmp.Diff(alone.Objects, shared.Objects); d != "" || err != nil {
						t.Errorf("%s: %v %s", c.Name, err, d)
					}
				}
				return nil
			})
			if err != nil || seen != len(cases) || test.shares != (renders < seen) {
				t.Errorf("%d renders for %d of %d cases: %v", renders, seen, len(cases), err)
			}
		})
	}
}
