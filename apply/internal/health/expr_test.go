package health

import (
	"strings"
	"sync"
	"testing"
)

func judgeOf(t *testing.T, exprs ...Expr) *Judge {
	t.Helper()
	judge, err := NewJudge(exprs)
	if err != nil {
		t.Fatal(err)
	}
	return judge
}

func widgetIs(current string) Expr {
	return Expr{APIVersion: "example.com/v1beta1", Kind: "Widget", Current: current}
}

func TestExpressionsAreTriedInOrder(t *testing.T) {
	expr := widgetIs("status.up")
	expr.InProgress, expr.Failed = "status.busy", "status.broken"
	check(t, judgeOf(t, expr), widget, []row{
		{"new", "", "Progressing: it has no status yet"},
		{"field not there yet", "status: {busy: false}", "Progressing: the failed expression has no result yet: no such key: broken"},
		{"all true", "status: {busy: true, broken: true, up: true}", "Progressing: the inProgress expression is true"},
		{"failed and current", "status: {observedGeneration: 2, busy: false, broken: true, up: true}", "Failed for good: the failed expression is true"},
		{"current", "status: {busy: false, broken: false, up: true}", "Healthy"},
		{"none", "status: {busy: false, broken: false, up: false, phase: Copying}", "Progressing: Copying"},
		{"stale", "status: {observedGeneration: 1, busy: false, broken: false, up: true}", notSeen},
	})
	check(t, judgeOf(t, expr), "other.example/v1 Widget", []row{{"another group", "", "Healthy"}})
}

func TestOnlyAFailureOfTheCurrentSpecIsFinal(t *testing.T) {
	expr := widgetIs("false")
	expr.Failed = "status.conditions.exists(c, c.type == 'Degraded' && c.status == 'True')"
	judge := judgeOf(t, expr)
	const degraded = "status: {conditions: [{type: Seen, status: 'False', observedGeneration: 2}, {type: Degraded, status: 'True', message: no disk"
	check(t, judge, widget, []row{
		{"current", degraded + ", observedGeneration: 2}]}", "Failed for good: Degraded: no disk"},
		{"left over", degraded + ", observedGeneration: 1}]}", notSeen},
		{"undated", degraded + "}]}", "Failed: Degraded: no disk"},
	})
	if got := judge.Verdict(at(t, widget, 1, degraded+"}]}"), Hints{}); !got.Final {
		t.Errorf("undated, of the first spec: %s", summary(got))
	}
}

func TestUsersExpressionsComeFirst(t *testing.T) {
	judge := judgeOf(t,
		Expr{APIVersion: "cert-manager.io/v1", Kind: "Certificate", Current: "true"},
		Expr{APIVersion: "batch/v1", Kind: "Job", Current: "status.active > 0"},
		Expr{APIVersion: "v1", Kind: "ConfigMap", Current: "data.done == 'yes'"},
	)
	check(t, judge, "cert-manager.io/v1 Certificate", []row{{"shipped rule", "", "Healthy"}})
	check(t, judge, "batch/v1 Job", []row{{"built-in rule", "status: {active: 1}", "Healthy"}})
	check(t, judge, "v1 ConfigMap", []row{
		{"no rule", "data: {done: 'yes'}", "Healthy"},
		{"no rule, no field", "data: {}", "Progressing: the current expression has no result yet: no such key: done"},
	})
}

func TestWhatAnExpressionMayUse(t *testing.T) {
	const live = "type: Opaque, status: {count: 2, ratio: 1.5, url: HTTPS://a, at: '2026-01-01T23:00:00Z', zones: [a, b], none: null, conditions: [{type: Synced, status: 'True'}]}"
	for source, want := range map[string]string{
		"status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'True')": "Healthy",

		"status.?missing.orValue([]).size() == 0 && !has(status.missing)": "Healthy",
		"status.?missing == optional.none()":                              "Healthy",
		"status.url.lowerAscii().split(':')[0] == 'https'":                "Healthy",
		"sets.contains(status.zones, ['a'])":                              "Healthy",
		"base64.decode('YQ==') == b'a'":                                   "Healthy",
		"status.count > status.ratio && size(status.zones) > 1.5":         "Healthy",
		"type(status.count) == int && kind == 'Widget'":                   "Healthy",
		"timestamp(status.at).getHours() == 23":                           "Healthy",
		"status.zones[2] == 'c'":                                          "Progressing",
		"status.none.exists(x, x)":                                        "Progressing",
		"status.url":                                                      "Unknown: the current expression cannot be evaluated: its result is of type string",
		"status.url > 1":                                                  "Unknown: the current expression cannot be evaluated: no such overload",
	} {
		check(t, judgeOf(t, widgetIs(source)), widget, []row{{source, live, want}})
	}
}

func TestCostIsBounded(t *testing.T) {
	judge := judgeOf(t, widgetIs("spec.all(a, spec.all(b, spec.all(c, spec.all(d, spec.all(e, a + b + c + d + e > 0)))))"))
	check(t, judge, widget, []row{
		{"10^10 steps", "spec: [" + strings.Repeat("1, ", 100) + "]", "Unknown: the current expression cannot be evaluated: operation cancelled: actual cost limit exceeded"},
	})
}

func TestMistakesAreFoundWhenCompiling(t *testing.T) {
	for want, exprs := range map[string][]Expr{
		"the current expression of Widget: at 1:14: Syntax error": {widgetIs("status.phase = 'Up'")},
		"undeclared reference to 'exist'":                         {widgetIs("status.conditions.exist(c, c.ok)")},
		"its result is of type string, and must be a bool":        {widgetIs("'Ready'")},
		"its result is of type list(dyn), and must be a bool":     {widgetIs("status.conditions.filter(c, c.ok)")},
		"its result is of type optional_type(dyn)":                {widgetIs("status.?ready")},
		"missing closing )":                                       {widgetIs("status.url.matches('(')")},
		"needs current":                                           {widgetIs("")},
		"needs an apiVersion and a kind":                          {{Kind: "Widget", Current: "true"}},
		`"example.com" must be GROUP/VERSION`:                     {{APIVersion: "example.com", Kind: "Widget", Current: "true"}},
		"Widget.example.com has two health checks":                {widgetIs("true"), {APIVersion: "example.com/v2", Kind: "Widget", Current: "false"}},
	} {
		if _, err := NewJudge(exprs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestJudgeIsSharedByGoroutines(t *testing.T) {
	judge := judgeOf(t, widgetIs("status.conditions.all(c, c.status == 'True')"))
	var group sync.WaitGroup
	for range 4 {
		for _, kind := range []string{widget, "cert-manager.io/v1 Issuer"} {
			group.Go(func() {
				check(t, judge, kind, []row{{"ready", "status: {conditions: [{type: Ready, status: 'True'}]}", "Healthy"}})
			})
		}
	}
	group.Wait()
}
