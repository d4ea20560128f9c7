package corpus_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/topoform/topoform/internal/feature/adapt"
	"github.com/topoform/topoform/internal/inspect/check"
	"github.com/topoform/topoform/internal/inspect/workload"
	"github.com/topoform/topoform/manifest"
)

// isHeldOut is true of the half of the charts that adapt was not tuned on.
func isHeldOut(chart string) bool { return sha256.Sum256([]byte(chart))[0]%2 == 1 }

// chartNames lists the charts that have a case with their defaults.
func chartNames(t *testing.T) (names []string) {
	t.Helper()
	for _, fields := range readTable(t, filepath.Join(corpus(t), "cases.tsv")) {
		if fields[1] == "-" {
			names = append(names, fields[0])
		}
	}
	return names
}

func readTable(t *testing.T, path string) (rows [][]string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
		}
	}
	return rows
}

// adaptation is what adapt made of a chart, and how long that took.
type adaptation struct {
	Workloads []adapt.Decision
	Findings  []check.Line

	wall, processor time.Duration
}

// adapt writes into a directory of the chart's name.
func (s *shell) adapt(chart string, flags ...string) adaptation {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), s.topoform,
		append([]string{"adapt", "app", filepath.Join(corpus(s.t), chart), "--output-dir", chart, "-o", "json"}, flags...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, []string{"HOME=" + s.home}, s.t.Output()
	started := time.Now()
	output, err := cmd.Output()
	var results []adaptation
	if json.Unmarshal(output, &results) != nil {
		s.t.Fatalf("%s has no result: %v", chart, err)
	}
	results[0].wall, results[0].processor = time.Since(started), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	return results[0]
}

func (s *shell) rendered(args ...string) (*workload.Set, []*manifest.Object) {
	s.t.Helper()
	objects, err := manifest.Parse("render", []byte(s.run(s.topoform, append([]string{"render", "--no-hooks"}, args...)...)))
	s.must(err)
	set, _ := workload.ReadAll(objects, s.namespace)
	return set, objects
}

// tally is what one half of the corpus came to.
type tally struct {
	charts, cleanBefore, clean, scaled, safe, safeScaled int
	wall, processor                                      []time.Duration
}

func (t tally) String() string {
	spread := func(times []time.Duration) string {
		slices.Sort(times)
		return fmt.Sprintf("median %.2f s, worst %.2f s", times[len(times)/2].Seconds(), slices.Max(times).Seconds())
	}
	return fmt.Sprintf("%d charts, of which %d have no blocking finding, and %d without adapt; %d workloads are scaled, with %d of the %d labelled safe; wall time: %s; processor time: %s",
		t.charts, t.clean, t.cleanBefore, t.scaled, t.safeScaled, t.safe, spread(t.wall), spread(t.processor))
}

func TestEveryChartIsAdapted(t *testing.T) {
	names, labels, machine := chartNames(t), readTable(t, "testdata/replicas.tsv"), newMachine(t)
	for _, half := range []string{"tuned-on", "held-out"} {
		t.Run(half, func(t *testing.T) {
			var sum tally
			for i, chart := range names {
				if isHeldOut(chart) == (half == "held-out") && (slow() || i%10 == 0) {
					t.Run(chart, func(t *testing.T) {
						s := &shell{site: machine, t: t, namespace: "default", dir: t.TempDir()}
						s.measure(chart, slices.DeleteFunc(slices.Clone(labels), func(row []string) bool { return row[0] != chart }), &sum)
					})
				}
			}
			if sum.charts == 0 {
				t.Skip("no chart of this half renders")
			}
			t.Log(sum)
			if slow() && (sum.clean*100 < sum.charts*98 || sum.safeScaled*100 < sum.safe*90) {
				t.Error("want 98% of the charts with no blocking finding, and 90% of what is labelled safe scaled")
			}
		})
	}
}

func (s *shell) measure(chart string, labels [][]string, sum *tally) {
	path, file := filepath.Join(corpus(s.t), chart), filepath.Join(chart, "topoform.yaml")
	before := s.try(s.topoform, "check", "app", path, "--blocking-only")
	if before.status > 1 {
		s.t.Skipf("it does not render: %.200s", before.stderr)
	} else if before.status == 0 {
		sum.cleanBefore++
	}
	result := s.adapt(chart)
	sum.charts, sum.wall, sum.processor = sum.charts+1, append(sum.wall, result.wall), append(sum.processor, result.processor)
	if after := s.try(s.topoform, "check", "-c", file, "--blocking-only"); after.status == 0 {
		sum.clean++
	} else {
		s.t.Logf("it still blocks:\n%s%s", after.stdout, after.stderr)
	}

	plain, _ := s.rendered("app", path)
	alone, _ := s.rendered("-c", file, "--topology", "SingleReplica")
	for _, budget := range alone.Budgets {
		if !slices.ContainsFunc(plain.Budgets, func(own *workload.Budget) bool { return own.ID() == budget.ID() }) {
			s.t.Errorf("it is given %s on one node", budget.ID())
		}
	}

	zones, _ := s.rendered("-c", file, "--topology", "MultiZone")
	complete := map[string]bool{}
	for _, w := range zones.Workloads {
		complete[w.ID().String()] = w.Replicas > 1 && len(zones.BudgetsOf(w)) == 1 && w.Spread() && w.SpreadsOverZones()
	}
	for _, decision := range result.Workloads {
		if decision.Scaled {
			sum.scaled++
			s.t.Logf("scales %s: %s", decision.Object, decision.Reason)
		}
		if decision.Scaled && !complete[decision.Object] {
			s.t.Errorf("%s lacks replicas, a budget or spreading on three zones", decision.Object)
		}
	}
	for _, row := range labels {
		i := slices.IndexFunc(result.Workloads, func(d adapt.Decision) bool { return d.Object == "Deployment/"+row[1] })
		switch label := row[2]; {
		case i < 0:
			s.t.Errorf("it has no Deployment/%s", row[1])
		case label == "singleton" && result.Workloads[i].Scaled:
			s.t.Errorf("%s is scaled, though %s", row[1], row[3])
		case label == "safe" && complete[result.Workloads[i].Object]:
			sum.safe, sum.safeScaled = sum.safe+1, sum.safeScaled+1
		case label == "safe":
			sum.safe++
			s.t.Logf("leaves %s, which is labelled safe: %s", row[1], result.Workloads[i].Reason)
		}
	}
}
