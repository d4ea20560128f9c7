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

// HookDeletion is a delete policy, which says when a hook's object is deleted.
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

// ParseHookEvent returns the event that a name in the helm.sh/hook annotation stands for. It accepts test-success, which is
// Helm 2's name for the test event.
func ParseHookEvent(name string) HookEvent {
	if name == "test-success" {
		return Test
	}
	return HookEvent(name)
}

// RunsAt reports whether the object is a hook for the event.
func (o *Object) RunsAt(event HookEvent) bool {
	return slices.ContainsFunc(splitList(o.Annotation(HookAnnotation)), func(name string) bool { return ParseHookEvent(name) == event })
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

// DeletedAt reports whether the hook has the given delete policy. As in Helm, the default is [BeforeHookCreation].
func (o *Object) DeletedAt(policy HookDeletion) bool {
	policies := o.Annotation("helm.sh/hook-delete-policy")
	if policies == "" {
		return policy == BeforeHookCreation
	}
	return slices.Contains(splitList(policies), string(policy))
}

// LogsSuccess reports whether the hook asks for its log to be shown when it has succeeded.
func (o *Object) LogsSuccess() bool {
	return slices.Contains(splitList(o.Annotation("helm.sh/hook-output-log-policy")), string(HookSucceeded))
}

// withHookAnnotationsOf returns a copy of a List's item with the List's hook annotations, because Helm runs all items
// of such a List as hooks.
func (o *Object) withHookAnnotationsOf(list *Object) *Object {
	item := o.Clone()
	own, _ := item.Field("metadata", "annotations").(map[string]any)
	annotations := map[string]any{}
	maps.Copy(annotations, own)
	for key, value := range list.Field("metadata", "annotations").(map[string]any) {
		if strings.HasPrefix(key, HookAnnotation) {
			annotations[key] = fmt.Sprint(value) // Helm accepts an unquoted weight here.
		}
	}
	_ = unstructured.SetNestedField(item.Object, annotations, "metadata", "annotations") // Malformed metadata is refused later.
	return item
}

func splitList(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
}
