package apply_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestManyUnhealthyWorkloadsShareOnePodList(t *testing.T) {
	f := newFixture(t)
	var chart []string
	for i := range 10 {
		chart = append(chart, strings.ReplaceAll(deployment("", ""), ": web", fmt.Sprint(": web", i)))
	}
	f.apply(chart...)
	f.create("controller", strings.Replace(barePod("", ""), "name: tool", "name: tool, labels: {app: web3}", 1))
	f.patch("scheduler", "Pod/tool", `{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}}`, "status")
	applier, _, err := f.plan(t.Context(), chart...)
	f.must(err)

	var withTrouble []string
	requests := f.requests(func() {
		unhealthy, err := applier.Unhealthy(t.Context(), f.inventory)
		f.must(err)
		for _, health := range unhealthy {
			if strings.Contains(health.Message, "Pod/tool: cannot be placed") {
				withTrouble = append(withTrouble, health.Name)
			}
		}
	})
	if !slices.Equal(withTrouble, []string{"web3"}) {
		t.Errorf("the pod's trouble is reported for %v, want web3", withTrouble)
	}
	podLists := slices.DeleteFunc(requests, func(r testcluster.Request) bool { return r.Resource != "pods" })
	if len(podLists) != 1 {
		t.Errorf("the pods were read with %v, want one list", podLists)
	}
}
