package main

import (
	"slices"
	"sync"

	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/release"
)

// targets gathers every case that is rendered, since a value is unused only if none of them reads it.
type targets struct {
	mutex sync.Mutex
	list  []release.Target
	// cases has the name of each.
	cases []string
}

func (t *targets) add(prepared *release.Prepared, cases []matrix.Case) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, on := range cases {
		t.list, t.cases = append(t.list, release.Target{Prepared: prepared, Environment: on.Environment}), append(t.cases, on.Name)
	}
}

func (c *checker) unusedValues() error {
	unused, err := release.UnusedValues(c.cmd.Context(), c.targets.list)
	for i, values := range unused {
		var findings []check.Finding
		for _, value := range values {
			if !slices.ContainsFunc(c.waivers, func(w check.Waiver) bool { return release.WaivesValue(w, value) }) {
				findings = append(findings, check.Finding{Rule: check.UnusedValueRule, Object: release.ValueID(value), Message: value.Message(), Fix: value.Fix()})
			}
		}
		c.report.Add(c.targets.list[i].Prepared.Spec.Name, c.targets.cases[i], findings)
	}
	return err
}
