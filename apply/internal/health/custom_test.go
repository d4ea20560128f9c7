package health

import "testing"

const widget = "example.com/v1 Widget"

func TestConventions(t *testing.T) {
	const ready = "conditions: [{type: Ready, status: 'True'}]"
	check(t, &Judge{}, widget, []row{
		{"no status", "spec: {}", "Healthy"},
		{"ready", "status: {" + ready + "}", "Healthy"},
		{"ready, as a bool", "status: {conditions: [{type: Ready, status: true}]}", "Healthy"},
		{"not ready", `status: {conditions: [{type: Ready, status: 'False', reason: Waiting, message: "for a\nvolume"}]}`, "Progressing: not Ready: Waiting: for a volume"},
		{"reconciling", "status: {conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]}", "Progressing: Reconciling"},
		{"stalled", "status: {conditions: [{type: Stalled, status: 'True', message: bad URL}]}", "Failed: bad URL"},
		{"stale", "status: {observedGeneration: 1, " + ready + "}", notSeen},
		{"stale, with the reason", "status: {observedGeneration: 1, message: no such role}", notSeen + " (last status: no such role)"},
		{"generation as a string", "status: {observedGeneration: '2'}", "Healthy"},
		{"stale, as a string", "status: {observedGeneration: '1'}", notSeen},
		{"generation as a hash", "status: {observedGeneration: 7d9f6c}", "Healthy"},
		{"generation as a hash of digits", "status: {observedGeneration: '7596'}", "Healthy"},
		// https://github.com/fluxcd/helm-controller/issues/265
		{"Ready of the generation before", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", notSeen},
		{"Ready unchanged since then", "status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", "Healthy"},
		// https://github.com/fluxcd/kustomize-controller/issues/1100
		{"suspended", "spec: {suspend: true}, status: {observedGeneration: 1, " + ready + "}", "Unknown: spec.suspend is set"},
		{"status as text", "status: fine", "Healthy"},
		{"conditions as a map", "status: {conditions: {a: b}}", "Healthy"},
		{"conditions as text", "status: {conditions: [fine, null]}", "Healthy"},
	})
}

func TestReadyColumn(t *testing.T) {
	const some = "status: {phase: Starting}"
	for _, c := range []struct{ object, cell, want string }{
		{"spec: {}", "", "Progressing: it has no status yet"},
		{"spec: {replicas: 0}, status: {}", "", "Progressing: it has no status yet"},
		{some, "", "Progressing: its Ready column is empty: Starting"},
		{some, "true", "Healthy"},
		{some, "False", "Progressing: its Ready column shows False: Starting"},
		{some, "2/3", "Progressing: Ready: 2/3"},
		{some, "3/3", "Healthy"},
		{some, "1", "Healthy"},
		{some, "0", "Unknown"},
		{some, "green", `Unknown: its Ready column shows "green"`},
		{"spec: {replicas: 3}, " + some, "2", "Progressing: Ready: 2/3"},
		{"spec: {replicas: 3}, " + some, "", "Progressing: Ready: 0/3"},
		{"spec: {replicas: 0}, " + some, "", "Healthy"},
	} {
		got := new(Judge).Verdict(at(t, widget, 1, c.object), Hints{ReadyColumn: func() (string, bool) { return c.cell, true }})
		if !matches(got, c.want) {
			t.Errorf("%+v: got %s", c, summary(got))
		}
	}
	if got := new(Judge).Verdict(at(t, widget, 1, ""), Hints{ReadyColumn: func() (string, bool) { return "", false }}); got != healthy {
		t.Errorf("without the column: %s", summary(got))
	}
}

func TestReadyColumnIsTheLastResort(t *testing.T) {
	for _, c := range [][2]string{
		{widget, "status: {conditions: [{type: Ready, status: 'False'}]}"},
		{widget, "status: {observedGeneration: 1}"},
		{"cert-manager.io/v1 Certificate", ""},
		{"apps/v1 Deployment", ""},
		{"v1 ConfigMap", ""},
	} {
		new(Judge).Verdict(at(t, c[0], 2, c[1]), Hints{ReadyColumn: func() (string, bool) {
			t.Errorf("%s cost a request", c)
			return "", false
		}})
	}
}
