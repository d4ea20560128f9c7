package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// HookEvent is a point in a release's life at which hooks run.
type HookEvent string

// The events of Helm's helm.sh/hook annotation.
const (
	PreInstall   HookEvent = "pre-install"
	PostInstall  HookEvent = "post-install"
	PreUpgrade   HookEvent = "pre-upgrade"
	PostUpgrade  HookEvent = "post-upgrade"
	PreRollback  HookEvent = "pre-rollback"
	PostRollback HookEvent = "post-rollback"
	PreDelete    HookEvent = "pre-delete"
	PostDelete   HookEvent = "post-delete"
	Test         HookEvent = "test"
)

// HookDeletion is a moment at which a hook's object is deleted.
type HookDeletion string

// The policies of Helm's helm.sh/hook-delete-policy annotation.
const (
	BeforeHookCreation HookDeletion = "before-hook-creation"
	HookSucceeded      HookDeletion = "hook-succeeded"
	HookFailed         HookDeletion = "hook-failed"
)

// HookAnnotation marks an object as a Helm hook.
const HookAnnotation = "helm.sh/hook"

// IsHook reports whether the object is a Helm hook, tests included.
func (o *Object) IsHook() bool {
	return o.Field("metadata", "annotations", HookAnnotation) != nil
}

// RunsAt reports whether the object is a hook for the event.
func (o *Object) RunsAt(event HookEvent) bool {
	events := words(o.Annotation(HookAnnotation))
	return slices.Contains(events, string(event)) || event == Test && slices.Contains(events, "test-success") // Helm 2's name.
}

// RunsOutsideTests reports whether the object is a hook that an install, an upgrade, a rollback or a delete runs.
func (o *Object) RunsOutsideTests() bool {
	return slices.ContainsFunc([]HookEvent{PreInstall, PostInstall, PreUpgrade, PostUpgrade, PreRollback, PostRollback, PreDelete, PostDelete}, o.RunsAt)
}

// HookWeight orders the hooks of one event. As in Helm, anything but an integer counts as zero.
func (o *Object) HookWeight() int {
	weight, _ := strconv.Atoi(o.Annotation("helm.sh/hook-weight"))
	return weight
}

// DeletedAt reports whether the hook's delete policy names the moment.
func (o *Object) DeletedAt(moment HookDeletion) bool {
	policy := o.Annotation("helm.sh/hook-delete-policy")
	if policy == "" {
		return moment == BeforeHookCreation
	}
	return slices.Contains(words(policy), string(moment))
}

// LogsSuccess reports whether the hook asks for its log to be shown when it has succeeded.
func (o *Object) LogsSuccess() bool {
	return slices.Contains(words(o.Annotation("helm.sh/hook-output-log-policy")), string(HookSucceeded))
}

// asHookOf returns an item of a List with the List's hook annotations, by which Helm runs all that it holds.
func (o *Object) asHookOf(list *Object) *Object {
	item := o.Clone()
	own, _ := item.Field("metadata", "annotations").(map[string]any)
	annotations := map[string]any{}
	maps.Copy(annotations, own)
	for key, value := range list.Field("metadata", "annotations").(map[string]any) {
		if strings.HasPrefix(key, HookAnnotation) {
			annotations[key] = fmt.Sprint(value) // Helm takes a weight without quotes here.
		}
	}
	_ = unstructured.SetNestedField(item.Object, annotations, "metadata", "annotations") // An item with no such place is refused later.
	return item
}

func words(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}
