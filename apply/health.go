package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Readiness customizes how a release's health is judged and awaited.
type Readiness struct {
	Checks []HealthCheck `json:"checks,omitempty"`
	// NoWait selects objects that are applied but never waited for.
	NoWait manifest.Targets `json:"noWait,omitempty"`
}

// Health says why an object is not healthy.
type Health struct {
	manifest.ID

	Message string `json:"message"`
	// Failed is set if the object has failed, as opposed to still rolling out.
	Failed bool `json:"failed,omitempty"`
	// Down is set for a workload of which no replica is available.
	Down bool `json:"down,omitempty"`
	// NoWait is set for an object that is not waited for, and so does not make its release unhealthy.
	NoWait bool `json:"noWait,omitempty"`
	// Diagnosis holds events and the last log lines, each preceded by a line break. It is only set when a wait fails.
	Diagnosis string `json:"-"`
}

// Unhealthy lists the inventory's objects that are not healthy now, including what is wrong with their pods. A custom
// resource whose API is temporarily down is listed as unhealthy, and does not stop the others from being checked.
func (a *Applier) Unhealthy(ctx context.Context, inventory Inventory) ([]Health, error) {
	checker, err := a.newHealthChecker(ctx, inventory)
	if err != nil {
		return nil, err
	}
	// CRDs are skipped because they are large to read and stay established.
	groups := checker.groupByScope(filter(inventory, func(entry Entry) bool { return entry.GroupKind() != kinds.CRD }))
	found, err := collectSuccesses(ctx, groups, func(group entryGroup) ([]checkResult, error) {
		var all []checkResult
		unseen := entryGroup{group.scope, maps.Clone(group.entries)}
		_, _, err := group.newWatcher(a, func(entry Entry, live *manifest.Object) bool {
			all = append(all, checker.check(ctx, group.scope, entry, live))
			delete(unseen.entries, entry.Name)
			return false
		}).read(ctx)
		if isTemporary(err) && !kinds.BuiltIn(group.kind()) {
			return append(all, unseen.unreadResults(err)...), nil
		}
		return all, err
	})
	if err != nil {
		return nil, a.maskError(err)
	}
	unhealthy := filter(slices.Concat(found...), func(result checkResult) bool { return !result.passes() })
	slices.SortFunc(unhealthy, func(a, b checkResult) int { return a.id.Compare(b.id) })
	findPodTrouble := a.newPodTroubleFinder(ctx, unhealthy)
	return collectSuccesses(ctx, unhealthy, func(result checkResult) (Health, error) {
		result.podTrouble = findPodTrouble(result.live)
		return checker.describe(result), nil
	})
}

// checkResult is the health verdict for one object, with the live object that it is based on.
type checkResult struct {
	id manifest.ID
	health.Verdict

	live       *manifest.Object
	podTrouble string
	// readErr is set if the object could not be read.
	readErr error
}

// passes reports whether a wait can stop for this object. An object that cannot be judged passes, since waiting would
// never end.
func (c checkResult) passes() bool {
	return c.Status == health.Healthy || c.Status == health.Unknown
}

func (c checkResult) hasPodSelector() bool {
	return c.live != nil && c.live.Field("spec", "selector") != nil
}

// healthChecker connects a [health.Judge], which sends no requests, to the cluster.
type healthChecker struct {
	applier *Applier
	judge   *health.Judge
	// learnSecrets must be called before a status is reported, because a status may quote a Secret's value.
	learnSecrets func()
	// noReadyColumn holds the kinds that were found to have no Ready column.
	noReadyColumn sync.Map
}

func (a *Applier) newHealthChecker(ctx context.Context, inventory Inventory) (*healthChecker, error) {
	judge, err := newJudge(a.Readiness.Checks)
	return &healthChecker{applier: a, judge: judge, learnSecrets: sync.OnceFunc(func() { a.learnSecrets(ctx, inventory) })}, err
}

func (c *healthChecker) check(ctx context.Context, where scope, entry Entry, live *manifest.Object) checkResult {
	result := checkResult{id: entry.ID, live: live}
	switch {
	case entry.Run != "" && (live == nil || live.GetDeletionTimestamp() != nil && health.Condition(live, "Failed") == nil):
		result.Status = health.Healthy // The Job has finished and was deleted after its ttlSecondsAfterFinished.
	case live == nil:
		result.Status, result.Message = health.Progressing, "it does not exist"
	default:
		result.Verdict = c.judge.Verdict(live, health.Hints{
			ReadyColumn:     func() (string, bool) { return c.readyColumn(ctx, where, entry.Name) },
			BindsOnFirstUse: func() bool { return c.applier.bindsOnFirstUse(ctx, live) },
		})
	}
	return result
}

// describe turns the result for an unhealthy object into a masked [Health].
func (c *healthChecker) describe(result checkResult) Health {
	c.learnSecrets()
	message := withPodTrouble(result.Message, result.podTrouble)
	isWorkload := result.id.GroupKind() == kindDeployment || result.id.GroupKind() == kindStatefulSet
	return Health{
		ID: result.id, Message: c.applier.masker().Text(message), Failed: result.Status == health.Failed,
		Down:   isWorkload && (result.live == nil || health.Down(result.live)),
		NoWait: c.applier.Readiness.NoWait.Matches(result.id),
	}
}

// readyColumn returns the object's Ready cell in the table that kubectl get prints. Reading the columns from the CRD
// would need more RBAC permissions.
func (c *healthChecker) readyColumn(ctx context.Context, where scope, name string) (cell string, printed bool) {
	if _, none := c.noReadyColumn.Load(where.kind()); none {
		return "", false
	}
	body, err := c.applier.Cluster.Request(http.MethodGet, where.resource, where.namespace).Name(name).
		SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").Param("includeObject", "None").DoRaw(ctx)
	var table metav1.Table
	if err != nil || json.Unmarshal(body, &table) != nil || len(table.Rows) == 0 {
		return "", false
	}
	i := slices.IndexFunc(table.ColumnDefinitions, func(column metav1.TableColumnDefinition) bool { return strings.EqualFold(column.Name, "Ready") })
	switch {
	case i < 0:
		c.noReadyColumn.Store(where.kind(), true)
		return "", false
	case i >= len(table.Rows[0].Cells) || table.Rows[0].Cells[i] == nil:
		return "", true
	default:
		return fmt.Sprint(table.Rows[0].Cells[i]), true
	}
}

// bindsOnFirstUse reports whether a claim stays Pending until a pod mounts it, which may never happen.
func (a *Applier) bindsOnFirstUse(ctx context.Context, claim *manifest.Object) bool {
	class, err := a.Cluster.Typed.StorageV1().StorageClasses().Get(ctx, claim.Text("spec", "storageClassName"), metav1.GetOptions{})
	return err == nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// findPodTrouble describes the first of a workload's pods that has a problem. It returns "" for a Pod, whose own
// verdict already says so.
func (a *Applier) findPodTrouble(ctx context.Context, workload *manifest.Object) string {
	if workload == nil || workload.ID().GroupKind() == kindPod {
		return ""
	}
	return firstPodTrouble(a.listPods(ctx, workload))
}

// newPodTroubleFinder returns [Applier.findPodTrouble] for many objects at once. Where a namespace has many unhealthy
// workloads, it lists the namespace's pods once instead of once for each workload.
func (a *Applier) newPodTroubleFinder(ctx context.Context, unhealthy []checkResult) func(*manifest.Object) string {
	workloadsIn := map[string]int{}
	for _, result := range unhealthy {
		if result.hasPodSelector() {
			workloadsIn[result.id.Namespace]++
		}
	}
	var podsIn parallel.Once[string, *corev1.PodList]
	return func(workload *manifest.Object) string {
		if workload == nil || workloadsIn[workload.GetNamespace()] <= maxIndividualGets {
			return a.findPodTrouble(ctx, workload)
		}
		selector, found := podSelector(workload)
		pods, err := podsIn.Do(workload.GetNamespace(), func() (*corev1.PodList, error) {
			return a.Cluster.Typed.CoreV1().Pods(workload.GetNamespace()).List(ctx, metav1.ListOptions{})
		})
		if !found || err != nil {
			return ""
		}
		return firstPodTrouble(filter(pods.Items, func(pod corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) }))
	}
}

func withPodTrouble(message, trouble string) string {
	if trouble == "" {
		return message
	}
	return message + "; " + trouble
}

func firstPodTrouble(pods []corev1.Pod) string {
	for _, pod := range pods {
		if trouble := health.PodTrouble(pod); trouble != "" {
			return "Pod/" + pod.Name + ": " + trouble
		}
	}
	return ""
}

// entryGroup holds the inventory entries, by name, that one watch covers.
type entryGroup struct {
	scope

	entries map[string]Entry
}

// groupByScope groups the entries by resource and namespace. It leaves out the kinds that are healthy as soon as they
// exist.
func (c *healthChecker) groupByScope(entries []Entry) []entryGroup {
	byScope := map[scope]map[string]Entry{}
	for _, entry := range entries {
		resource, served := c.applier.resourceFor(entry)
		if entry.Role != Applied || !served || !c.judge.Covers(entry.GroupKind()) {
			continue
		}
		where := scope{resource, entry.Namespace}
		if byScope[where] == nil {
			byScope[where] = map[string]Entry{}
		}
		byScope[where][entry.Name] = entry
	}
	var groups []entryGroup
	for where, entries := range byScope {
		groups = append(groups, entryGroup{where, entries})
	}
	return groups
}

func (g entryGroup) newWatcher(a *Applier, observe func(Entry, *manifest.Object) bool) watcher {
	return watcher{
		applier: a, scope: g.scope, names: slices.Sorted(maps.Keys(g.entries)),
		observe: func(name string, live *manifest.Object) bool { return observe(g.entries[name], live) },
	}
}

// unreadResults returns a result for each object which says that its state could not be read.
func (g entryGroup) unreadResults(cause error) []checkResult {
	message := "its state could not be read"
	if cause != nil {
		message += ": " + cause.Error()
	}
	var all []checkResult
	for _, entry := range g.entries {
		all = append(all, checkResult{id: entry.ID, readErr: cause, Verdict: health.Verdict{Status: health.Progressing, Message: message}})
	}
	return all
}
