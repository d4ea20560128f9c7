package main

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/feature/matrix"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
)

// checkReleases renders and checks the selected releases of each scope.
func (c *checker) checkReleases(scopes ...scope) (*check.Report, error) {
	report := &check.Report{}
	values := &unusedValueFinder{waivers: c.waivers}
	err := c.matrix(scopes...).Each(c.cmd.Context(), func() matrix.Visitor {
		return (&releaseChecker{checker: c, report: report, values: values}).visit
	})
	if err != nil {
		return nil, err
	}
	values.addFindings(report)
	return report, nil
}

// matrix describes the renders that checking the scopes takes.
func (c *checker) matrix(scopes ...scope) matrix.Matrix {
	m := matrix.Matrix{Cases: c.cases, Charts: c.sharedCharts}
	for _, s := range scopes {
		m.Environments = append(m.Environments, matrix.Environment{All: s.all(), Selected: s.selected})
	}
	return m
}

// releaseChecker checks one release in each of its environments. Many of them share a render, so it remembers its
// recent work on each render.
type releaseChecker struct {
	*checker

	report *check.Report
	values *unusedValueFinder

	manifests parallel.Recent[*render.Output, *check.Manifests]
	// allValuesUsed says whether a render is known to leave none of the user's values unused.
	allValuesUsed parallel.Recent[*render.Output, bool]
}

func (c *releaseChecker) visit(r *matrix.Release) error {
	defer c.manifests.Trim()
	defer c.allValuesUsed.Trim()
	err := parallel.Each(r.Renders, func(rendered matrix.Rendered) error { return c.checkRender(r.Spec, rendered) })
	if err != nil {
		return err
	}
	if err := c.checkTopologyChanges(r); err != nil {
		return err
	}
	if c.blockingOnly {
		return nil
	}
	return c.traceValues(r)
}

func (c *releaseChecker) checkRender(spec release.Spec, rendered matrix.Rendered) error {
	manifests, err := c.manifests.Do(rendered.Output, func() (*check.Manifests, error) {
		crds, err := rendered.Output.CRDs()
		if err != nil {
			return nil, err
		}
		options := check.Options{CRDs: rendered.Cases[0].Needed, Secrets: rendered.Output.Secrets}
		return c.readObjects(spec, slices.Concat(rendered.Objects, crds), options)
	})
	if err != nil {
		return err
	}
	for _, warning := range rendered.Output.Warnings {
		if why, found := strings.CutPrefix(warning, "valuesFrom: "); found {
			c.report.AddGaps([]check.Gap{{What: "a valuesFrom of release " + spec.Name, Why: why}})
		}
	}
	return addFindings(c.report, spec, manifests, rendered.Cases...)
}
