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

	"github.com/topoform/topoform/apply/internal/health"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// Readiness is what a release adds to the built-in meaning of healthy.
type Readiness struct {
	Checks []HealthCheck `json:"checks,omitempty"`
	// NoWait names objects that no wait waits for.
	NoWait manifest.Targets `json:"noWait,omitempty"`
}

// Health says why an object is not healthy.
type Health struct {
	manifest.ID

	Message string `json:"message"`
	// Failed is set where the object is past merely rolling out.
	Failed bool `json:"failed,omitempty"`
	// Down is set for a workload of which no replica is available.
	Down bool `json:"down,omitempty"`
	// NoWait is set for an object that is not awaited, and so does not count against its release.
	NoWait bool `json:"noWait,omitempty"`
	// Diagnosis has events and the last log lines, each line after a line break. Only a wait that fails gives it.
	Diagnosis string `json:"-"`
}

// Unhealthy lists the inventory's objects that are not healthy now, with what is wrong with their pods. One that
// cannot be read is among them, and hides no other.
func (a *Applier) Unhealthy(ctx context.Context, inventory Inventory) ([]Health, error) {
	checker, err := a.newHealthChecker(ctx, inventory)
	if err != nil {
		return nil, err
	}
	// A CRD is large to read, and stays established.
	groups := checker.groups(filter(inventory, func(entry Entry) bool { return entry.GroupKind() != kinds.CRD }))
	found, err := collect(ctx, groups, func(group entryGroup) ([]checked, error) {
		var all []checked
		unseen := entryGroup{group.scope, maps.Clone(group.entries)}
		_, _, err := group.watcher(a, func(entry Entry, live *manifest.Object) bool {
			all = append(all, checker.check(ctx, group.scope, entry, live))
			delete(unseen.entries, entry.Name)
			return false
		}).read(ctx)
		if isPassing(err) && !kinds.BuiltIn(group.kind()) {
			return append(all, unseen.unread(err)...), nil
		}
		return all, err
	})
	if err != nil {
		return nil, a.masked(err)
	}
	unhealthy := filter(slices.Concat(found...), func(one checked) bool { return !one.passes() })
	slices.SortFunc(unhealthy, func(a, b checked) int { return a.id.Compare(b.id) })
	return collect(ctx, unhealthy, func(one checked) (Health, error) {
		one.podTrouble = a.podTrouble(ctx, one.live)
		return checker.describe(one), nil
	})
}

// checked is one object's verdict, with the state that it rests on.
type checked struct {
	id manifest.ID
	health.Verdict

	live       *manifest.Object
	podTrouble string
	// readErr is set where there is no state, since it could not be read.
	readErr error
}

// passes counts what cannot be judged as healthy, since waiting for it would be in vain.
func (c checked) passes() bool {
	return c.Status == health.Healthy || c.Status == health.Unknown
}

// healthChecker gives the judge what it needs from the cluster.
type healthChecker struct {
	applier *Applier
	judge   *health.Judge
	// learnSecrets is called before anything is said of an object, since a status may quote a Secret.
	learnSecrets func()
	// noReadyColumn holds the kinds that have turned out to print none.
	noReadyColumn sync.Map
}

func (a *Applier) newHealthChecker(ctx context.Context, inventory Inventory) (*healthChecker, error) {
	judge, err := newJudge(a.Readiness.Checks)
	return &healthChecker{applier: a, judge: judge, learnSecrets: sync.OnceFunc(func() { a.learnSecrets(ctx, inventory) })}, err
}

func (c *healthChecker) check(ctx context.Context, where scope, entry Entry, live *manifest.Object) checked {
	result := checked{id: entry.ID, live: live}
	switch {
	case entry.Run != "" && (live == nil || live.GetDeletionTimestamp() != nil && health.Condition(live, "Failed") == nil):
		result.Status = health.Healthy // A Job that has expired.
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

// describe returns a masked account of an object that is not healthy.
func (c *healthChecker) describe(one checked) Health {
	c.learnSecrets()
	message := withPodTrouble(one.Message, one.podTrouble)
	isWorkload := one.id.GroupKind() == kindDeployment || one.id.GroupKind() == kindStatefulSet
	return Health{
		ID: one.id, Message: c.applier.masker().Text(message), Failed: one.Status == health.Failed,
		Down:   isWorkload && (one.live == nil || health.Down(one.live)),
		NoWait: c.applier.Readiness.NoWait.Matches(one.id),
	}
}

// readyColumn reads the table that kubectl prints. Unlike the CRD, that needs no right beyond the object's own.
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

// bindsOnFirstUse reports a claim that stays Pending until a pod mounts it, which may be never.
func (a *Applier) bindsOnFirstUse(ctx context.Context, claim *manifest.Object) bool {
	class, err := a.Cluster.Typed.StorageV1().StorageClasses().Get(ctx, claim.Text("spec", "storageClassName"), metav1.GetOptions{})
	return err == nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// podTrouble says what is wrong with the first of a workload's pods that has anything wrong. A Pod's own verdict has that.
func (a *Applier) podTrouble(ctx context.Context, workload *manifest.Object) string {
	if workload == nil || workload.ID().GroupKind() == kindPod {
		return ""
	}
	return troubleOf(a.podsOf(ctx, workload))
}

func withPodTrouble(message, trouble string) string {
	if trouble == "" {
		return message
	}
	return message + "; " + trouble
}

func troubleOf(pods []corev1.Pod) string {
	for _, pod := range pods {
		if trouble := health.PodTrouble(pod); trouble != "" {
			return "Pod/" + pod.Name + ": " + trouble
		}
	}
	return ""
}

// entryGroup is the entries that one watch covers.
type entryGroup struct {
	scope

	entries map[string]Entry
}

// groups sorts the entries that have a health into scopes.
func (c *healthChecker) groups(entries []Entry) []entryGroup {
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

func (g entryGroup) watcher(a *Applier, see func(Entry, *manifest.Object) bool) watcher {
	return watcher{a, g.scope, slices.Sorted(maps.Keys(g.entries)), func(name string, live *manifest.Object) bool { return see(g.entries[name], live) }}
}

// unread gives each object the verdict that it could not be read.
func (g entryGroup) unread(cause error) []checked {
	message := "its state could not be read"
	if cause != nil {
		message += ": " + cause.Error()
	}
	var all []checked
	for _, entry := range g.entries {
		all = append(all, checked{id: entry.ID, readErr: cause, Verdict: health.Verdict{Status: health.Progressing, Message: message}})
	}
	return all
}
