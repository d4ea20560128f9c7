package operator

import (
	"testing"
	"time"

	"github.com/topoform/topoform/manifest"
)

func TestRepairsAfterAQuietMinuteAreNoContest(t *testing.T) {
	id, now, all := manifest.ID{Kind: "ConfigMap", Name: "a"}, time.Now(), driftBackoff{}
	for i := range 2 * immediateRepairs {
		now = now.Add(quietPeriod + time.Second)
		if due, _ := all.partition(map[manifest.ID]bool{id: true}, now); len(due) != 1 || all.recordRepair(id, now) {
			t.Fatalf("repair %d counts as a fight", i+1)
		}
	}
}
