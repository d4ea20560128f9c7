package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/topoform/topoform/manifest"
)

// A Job is work, and making one again does the work again. A chart's version is in most labels, so
// labels alone are never a reason to.

// expiringRun identifies the work of a Job that deletes itself when finished. Other objects have none.
func expiringRun(it *item) string {
	if it.id.GroupKind() != kindJob || it.Field("spec", "ttlSecondsAfterFinished") == nil {
		return ""
	}
	template := asMap(it.Field("spec", "template"))
	work, _ := encode([]any{template["spec"], asMap(template["metadata"])["annotations"], it.Field("spec", "completions")})
	return digest(work)
}

// hasExpired reports whether the Job is gone because it has done this same work.
func hasExpired(s *step) bool {
	gone := s.meta == nil || s.meta.DeletionTimestamp != nil
	return gone && s.next.Run != "" && s.was.Replacing == nil && (s.was.Run == s.next.Run || s.was.Role == Inherited)
}

// keepJobLabels sends back the pod labels that a Job has, which are immutable.
func keepJobLabels(_ context.Context, _ *planner, s *step) error {
	path := []string{"spec", "template", "metadata", "labels"}
	if s.GroupKind() != kindJob || s.live.Field(path...) == nil {
		return nil
	}
	return unstructured.SetNestedField(s.edit().Object, s.live.Field(path...), path...)
}

// running reports whether a Job has begun its work and not ended it.
func running(job *manifest.Object) bool {
	active, _ := job.Field("status", "active").(int64)
	begun := active > 0 || job.Field("status", "startTime") != nil && job.Field("spec", "suspend") != true
	return begun && condition(job, "Complete") == nil && condition(job, "Failed") == nil
}

// condition returns the object's condition of that type if it is True, or else nil.
func condition(object *manifest.Object, name string) map[string]any {
	for _, listed := range asList(object.Field("status", "conditions")) {
		if asMap(listed)["type"] == name && asMap(listed)["status"] == "True" {
			return asMap(listed)
		}
	}
	return nil
}
