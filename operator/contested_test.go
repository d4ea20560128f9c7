package operator

import (
	"testing"
	"time"

	"github.com/topoform/topoform/manifest"
)

func TestRepairsAfterAQuietMinuteAreNoContest(t *testing.T) {
	id, now, all := manifest.ID{Kind: "ConfigMap", Name: "a"}, time.Now(), contested{}
	for i := range 2 * freeRepairs {
		now = now.Add(quietPeriod + time.Second)
		if due, _ := all.sort(map[manifest.ID]bool{id: true}, now); len(due) != 1 || all.repairing(id, now) {
			t.Fatalf("repair %d counts as a fight", i+1)
		}
	}
}
