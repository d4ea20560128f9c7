package health

import (
	"slices"
	"strings"

	"github.com/topoform/topoform/manifest"
)

// maxShownConditions is enough for a summary condition such as Ready, and the condition that gives the cause.
const maxShownConditions = 2

// statusMessage returns the controller's own explanation of why an object is not healthy, or "".
func statusMessage(live *manifest.Object) string {
	phase := live.Text("status", "phase")
	if message := live.Text("status", "message"); message != "" {
		return joinMessage(phase, message)
	}
	unmet := slices.DeleteFunc(asConditions(live.Field("status", "conditions")), condition.isTrue)
	if len(unmet) == 0 {
		unmet = slices.DeleteFunc(nestedConditions(live.Field("status")), condition.isTrue)
	}
	if ready := slices.IndexFunc(unmet, func(c condition) bool { return c.name() == "Ready" }); ready > 0 {
		unmet[0], unmet[ready] = unmet[ready], unmet[0]
	}
	return joinMessage(phase, describeConditions(unmet))
}

func describeConditions(conditions []condition) string {
	var parts []string
	for _, c := range conditions[:min(len(conditions), maxShownConditions)] {
		parts = append(parts, c.String())
	}
	return strings.Join(parts, "; ")
}

// staleVerdict is the verdict for a status of an earlier generation. It still shows that status, because some
// controllers update observedGeneration only after they have succeeded.
func staleVerdict(live *manifest.Object) Verdict {
	if last := statusMessage(live); last != "" {
		return progressing("%s (last status: %s)", unobserved.Message, last)
	}
	return unobserved
}

// joinMessage joins the non-empty parts with colons, on one line.
func joinMessage(parts ...string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(strings.Fields(strings.Join(slices.Compact(parts), ": ")), " ")
}
