package health

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// shownConditions is enough for a summary such as Ready, and the condition that has its cause.
const shownConditions = 2

// explain returns the controller's own account of an object that is not healthy, or "".
func explain(live *manifest.Object) string {
	phase := live.Text("status", "phase")
	if message := live.Text("status", "message"); message != "" {
		return sentence(phase, message)
	}
	unmet := slices.DeleteFunc(asConditions(live.Field("status", "conditions")), condition.isTrue)
	if len(unmet) == 0 {
		unmet = slices.DeleteFunc(conditionsBelow(live.Field("status")), condition.isTrue)
	}
	if ready := slices.IndexFunc(unmet, func(c condition) bool { return c.name() == "Ready" }); ready > 0 {
		unmet[0], unmet[ready] = unmet[ready], unmet[0]
	}
	return sentence(phase, describe(unmet))
}

func describe(conditions []condition) string {
	var parts []string
	for _, c := range conditions[:min(len(conditions), shownConditions)] {
		parts = append(parts, c.String())
	}
	return strings.Join(parts, "; ")
}

// behind is the verdict on a stale status. That is still worth showing, since some controllers record a
// generation only when they have succeeded with it.
func behind(live *manifest.Object) Verdict {
	if last := explain(live); last != "" {
		return progressing("%s (last status: %s)", unobserved.Message, last)
	}
	return unobserved
}

// sentence joins the parts that say something, on one line.
func sentence(parts ...string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(strings.Fields(strings.Join(slices.Compact(parts), ": ")), " ")
}
