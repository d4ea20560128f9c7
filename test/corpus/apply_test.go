package corpus_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// forEachChart runs scenario on each chart, and logs how often each outcome that it notes came up.
func forEachChart(t *testing.T, options testcluster.Options, scenario func(s *shell, chart string, note func(string))) {
	// The directory may hold other charts, whose dependencies would have to be fetched.
	cases, err := os.ReadFile(filepath.Join(corpus(t), "cases.tsv"))
	var charts []string
	for line := range strings.Lines(string(cases)) {
		if name, withDefaults := strings.CutSuffix(strings.TrimSpace(line), "\t-"); withDefaults {
			charts = append(charts, filepath.Join(corpus(t), name))
		}
	}
	if len(charts) == 0 {
		t.Fatalf("TOPOFORM_CORPUS holds no charts: %v", err)
	}
	site := newSite(t, options)
	counts := map[string]int{}
	for i, chart := range charts {
		if !slow() && i%20 != 0 {
			continue
		}
		t.Run(filepath.Base(chart), func(t *testing.T) {
			s := site.shell(t)
			defer s.wipe()
			counts["charts"]++
			scenario(s, chart, func(outcome string) { counts[outcome]++ })
		})
	}
	t.Log(counts)
}

func defaults(chart string) []string {
	return []string{"app", chart, "--no-hooks", "--wait=false"}
}

// installWithHelm skips a chart that Helm does not install either.
func (s *shell) installWithHelm(helm, chart string) {
	s.t.Helper()
	if got := s.try(helm, "install", "app", chart, "--no-hooks"); got.status != 0 {
		s.t.Skipf("Helm does not install it: %.300s", got.stderr)
	}
}

func TestEveryChartIsAdoptedAndApplies(t *testing.T) {
	corpus(t)
	for _, major := range []string{"3", "4"} {
		t.Run("helm"+major, func(t *testing.T) { adoptEveryChart(t, findHelm(t, major)) })
	}
}

func adoptEveryChart(t *testing.T, helm string) {
	forEachChart(t, testcluster.Options{}, func(s *shell, chart string, note func(string)) {
		s.installWithHelm(helm, chart)
		note("installed by Helm")

		before := s.state()
		var adoption outcome
		writes := s.writes(func() { adoption = s.try(s.topoform, append([]string{"apply", "--adopt"}, defaults(chart)...)...) })
		s.wantState("adoption", before)
		switch {
		case adoption.status == 0:
			s.wantSettled(defaults(chart)...)
			note("adopted")
		case strings.Contains(adoption.stderr, "--regenerate") && len(writes) == 0:
			s.t.Log(adoption.stderr)
			note("adoption refused, for a generated value")
		default:
			s.t.Errorf("adoption failed after %d writes:\n%.3000s", len(writes), adoption.stderr)
		}

		s.wipe()
		s.namespace = s.Namespace(s.t)
		s.run(s.topoform, append([]string{"apply"}, defaults(chart)...)...)
		note("applied")
		s.wantSettled(defaults(chart)...)
		// A value that no template reads forces a new render, which must draw nothing anew.
		before = s.state()
		s.run(s.topoform, append([]string{"apply", "--set", "global.unread=1"}, defaults(chart)...)...)
		s.wantState("a second render", before)
		note("applied again with no change")
		s.run(s.topoform, "delete", "app", "--no-hooks", "--wait=false")
		note("deleted")
	})
}

func TestEveryChartConvergesBesideControllers(t *testing.T) {
	corpus(t)
	helm := findHelm(t, "3")
	forEachChart(t, testcluster.Options{Controllers: true}, func(s *shell, chart string, note func(string)) {
		if got := s.try(s.topoform, append([]string{"apply"}, defaults(chart)...)...); got.status != 0 {
			s.wipe()
			s.namespace = s.Namespace(s.t)
			s.installWithHelm(helm, chart)
			s.t.Fatalf("Helm installs it, but:\n%.3000s", got.stderr)
		}
		note("applied")
		time.Sleep(time.Second) // Whatever the controllers have done by then must not count as drift.
		s.wantSettled(defaults(chart)...)
		note("converged")
	})
}
