package operator

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

// One operator's life. Each step starts from the status that the last one left.
func TestConditions(t *testing.T) {
	pod := apply.Health{ID: manifest.ID{Kind: "Deployment", Name: "web"}}
	down, stuck := pod, pod
	down.Down, stuck.Failed = true, true
	on := func(revision, lastHealthy int, unhealthy ...apply.Health) releaseStatus {
		return releaseStatus{
			key: "shop/web", current: true, deadline: 5 * time.Minute, lastHealthy: rollout{Revision: lastHealthy},
			report: report{applied: true, checked: true, rollout: rollout{Revision: revision}, unhealthy: unhealthy},
		}
	}
	unseen := releaseStatus{key: "shop/web", lastHealthy: rollout{Revision: 2}}
	failing, suspended, stale := on(2, 2), on(2, 2), on(1, 1)
	failing.err, suspended.suspended, stale.current = errors.New("forbidden"), true, false

	var (
		now, since = time.Now(), failingSince{}
		current    status
	)
	for _, step := range []struct {
		name          string
		after         time.Duration
		restart       bool
		version       string
		release       releaseStatus
		want, reached string
		next          time.Duration
	}{
		{"installing", 0, false, "1", on(1, 0, down), "Progressing Upgradeable", "", 5 * time.Minute},
		{"a slow install is no failure", 3 * time.Minute, false, "1", on(1, 0, down), "Progressing Upgradeable", "", 2 * time.Minute},
		{"installed", 0, false, "1", on(1, 1), "Available Upgradeable", "1", 0},
		{"a node reboots", time.Hour, false, "1", on(1, 1, down), "Available Upgradeable", "1", gracePeriod},
		{"and is back", time.Minute, false, "1", on(1, 1), "Available Upgradeable", "1", 0},
		{"a node takes one of several pods with it", time.Hour, false, "1", on(1, 1, pod), "Available Upgradeable", "1", 5 * time.Minute},
		{"for a slow reboot", 3 * time.Minute, false, "1", on(1, 1, pod), "Available Upgradeable", "1", 2 * time.Minute},
		{"for good", 2 * time.Minute, false, "1", on(1, 1, pod), "Available Degraded", "1", 0},
		{"the pod runs elsewhere", 0, false, "1", on(1, 1), "Available Upgradeable", "1", 0},
		{"health from before the new inputs moves no version", 0, true, "2", stale, "Available Progressing Upgradeable", "1", 0},
		{"upgrading", 0, false, "2", on(2, 1, pod), "Available Progressing Upgradeable", "1", 5 * time.Minute},
		{"the rollout is stuck", 3 * time.Minute, false, "2", on(2, 1, stuck), "Available Progressing Degraded", "1", 0},
		{"upgraded", 0, false, "2", on(2, 2), "Available Upgradeable", "2", 0},
		{"a restart is no transition", 0, true, "2", unseen, "Available Upgradeable", "2", 0},
		{"an apply fails", 0, false, "2", failing, "Available Upgradeable", "2", gracePeriod},
		{"for almost two minutes", gracePeriod - time.Second, false, "2", failing, "Available Upgradeable", "2", time.Second},
		{"for two minutes", time.Second, false, "2", failing, "Available Degraded", "2", 0},
		{"a restart is no cure", 0, true, "2", unseen, "Available Degraded", "2", 0},
		{"nor starts the count again", 0, false, "2", failing, "Available Degraded", "2", 0},
		{"suspended", 0, false, "2", suspended, "Available", "2", 0},
		{"no pod is left", 0, false, "2", on(2, 2, down), "Available Upgradeable", "2", gracePeriod},
		{"for two minutes", gracePeriod, false, "2", on(2, 2, down), "Degraded", "2", 0},
		{"one is back", 0, false, "2", on(2, 2, pod), "Available Degraded", "2", 0},
		{"all are back", 0, false, "2", on(2, 2), "Available Upgradeable", "2", 0},
	} {
		now = now.Add(step.after)
		if step.restart {
			clear(since)
		}
		var due time.Time
		current, due = statusInput{version: step.version, releases: []releaseStatus{step.release}, now: now}.nextStatus(current, since)

		var holding []string
		for _, condition := range current.Conditions {
			if condition.Status == metav1.ConditionTrue {
				holding = append(holding, condition.Type)
			}
		}
		reached, next := "", time.Duration(0)
		if len(current.Versions) > 0 {
			reached = current.Versions[0].Version
		}
		if !due.IsZero() {
			next = due.Sub(now)
		}
		if got := strings.Join(holding, " "); got != step.want || reached != step.reached || next != step.next || len(current.Conditions) != 4 {
			t.Fatalf("%s: got %q at version %q, due in %s; want %q at %q, due in %s", step.name, got, reached, next, step.want, step.reached, step.next)
		}
	}
}
