package health

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// customResourceVerdict judges a custom resource for which the user has defined no health check.
func customResourceVerdict(live *manifest.Object, hints Hints) Verdict {
	shipped, err := shippedRule(live.ID().GroupKind())
	if err != nil {
		return unknown("%v", err)
	}
	var verdict Verdict
	if shipped != nil {
		verdict = shipped.verdict(live)
	} else {
		verdict = byConvention(live, hints)
	}
	// A controller does not update the status of a suspended object, so waiting would never end.
	for _, field := range []string{"suspend", "suspended", "paused"} {
		if verdict.Status == Progressing && live.Field("spec", field) == true {
			return unknown("spec.%s is set", field)
		}
	}
	return verdict
}

// byConvention judges by the Ready, Reconciling and Stalled conditions. It follows the kstatus conventions, but does
// not call kstatus, which fails on a status with unexpected value types.
func byConvention(live *manifest.Object, hints Hints) Verdict {
	ready, reconciling, stalled := conditionOf(live, "Ready"), conditionOf(live, "Reconciling"), conditionOf(live, "Stalled")
	switch {
	case freshnessOf(live, ready) == stale:
		return staleVerdict(live)
	case stalled.isTrue():
		return Verdict{Status: Failed, Message: cmp.Or(stalled.message(), stalled.String())}
	case reconciling.isTrue():
		return progressing("%s", reconciling)
	case ready.isTrue():
		return healthy
	case ready != nil:
		return progressing("%s", ready)
	case hints.ReadyColumn == nil:
		return healthy
	}
	if cell, printed := hints.ReadyColumn(); printed {
		return byReadyColumn(live, cell)
	}
	return healthy
}

// byReadyColumn interprets a Ready cell, which may be a yes or no, a number of replicas, or a fraction such as 2/3.
func byReadyColumn(live *manifest.Object, cell string) Verdict {
	wanted, scalable := live.Field("spec", "replicas").(int64)
	switch strings.ToLower(cell) {
	case "true", "yes", "ready":
		return healthy
	case "false", "no", "notready", "unknown":
		return progressing("%s", joinMessage("its Ready column shows "+cell, statusMessage(live)))
	case "":
		if !hasStatus(live) {
			return noStatus
		}
		if scalable { // A status omits a count of 0.
			return atLeast("Ready", 0, wanted)
		}
		return progressing("%s", joinMessage("its Ready column is empty", statusMessage(live)))
	}

	have, want, isFraction := strings.Cut(cell, "/")
	ready, err := strconv.ParseInt(have, 10, 64)
	if err == nil && isFraction {
		wanted, err = strconv.ParseInt(want, 10, 64)
	}
	switch {
	case err == nil && (isFraction || scalable):
		return atLeast("Ready", ready, wanted)
	case err == nil && ready > 0:
		return healthy
	default:
		return unknown("its Ready column shows %q; say what that means under healthCheckExprs", cell)
	}
}

func hasStatus(live *manifest.Object) bool {
	status, _ := live.Field("status").(map[string]any)
	return len(status) > 0
}
