package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/inspect/effect"
	"github.com/topoform/topoform/internal/inspect/podspec"
	"github.com/topoform/topoform/manifest"
)

// A dry run of a Deployment says nothing of its pods: its controller meets admission, quota and the scheduler only
// after the write. So before that, one pod of each changed template is tried against the cluster.

// podCheckTimeout bounds the check. It is advice, and a webhook that hangs must not use up the apply's time.
const podCheckTimeout = 15 * time.Second

// podReport is what the check has found.
type podReport struct {
	effects []Effect
	// unchecked says what could not be looked at, and why.
	unchecked []string
}

// podCheck is the input of one check.
type podCheck struct {
	*run

	changes []apply.Change
	// position gives each object's place among the changes, which are in the order in which they are made.
	position map[manifest.ID]int
	desired  map[manifest.ID]*manifest.Object
}

// reportPods warns of the pods that may not run, and refuses the plan if some certainly will not.
func (p proposer) reportPods(ctx context.Context, report podReport) error {
	for _, found := range report.effects {
		if !found.Blocking {
			p.warn(found.String())
		}
	}
	for _, note := range report.unchecked {
		p.warn(note)
	}
	if problems := blockingErrors(report.effects); problems != nil {
		return newRefusedError(ctx, problems, false)
	}
	return nil
}

// blockingErrors joins an error for each effect that refuses an apply.
func blockingErrors(effects []Effect) error {
	var problems []error
	for _, found := range effects {
		if found.Blocking {
			problems = append(problems, &apply.ObjectError{ID: found.Object, Err: errors.New(found.Reason())})
		}
	}
	return errors.Join(problems...)
}

// checkPods sends no request unless the chart asks for other pods than it did: repairing drift is never held up.
func (p proposer) checkPods(ctx context.Context, proposed proposal) podReport {
	changes := slices.DeleteFunc(proposed.plan.Changes(), func(change apply.Change) bool { return change.Drift })
	if len(changes) == 0 {
		return podReport{}
	}
	desired := proposed.rendered.desired
	c := p.newPodCheck(changes, desired)
	hooks := slices.DeleteFunc(desired.Hooks(), func(hook *manifest.Object) bool { return c.plannedAction(hook.ID()) != apply.RunHook })
	change := p.effectInput(proposed, changes)

	ctx, cancel := context.WithTimeout(ctx, podCheckTimeout)
	defer cancel()
	report := c.findEffects(ctx, effect.PodsOf(change, hooks))
	effects := effect.Sorted(report.effects, effect.MissingReferences(change))
	report.effects = p.visibleEffects(effects, desired, p.prepared.Spec.checkOptions())
	return report
}

// newPodCheck counts what needed releases will write as the plan's first changes.
func (p proposer) newPodCheck(changes []apply.Change, desired *apply.Desired) podCheck {
	c := podCheck{run: p.run, position: map[manifest.ID]int{}, desired: byID(slices.Concat(p.options.Ahead, desired.Objects()))}
	for _, object := range p.options.Ahead {
		c.changes = append(c.changes, apply.Change{ID: object.ID(), Action: apply.Create, After: object})
	}
	c.changes = append(c.changes, changes...)
	for i, change := range slices.Backward(c.changes) {
		c.position[change.ID] = i
	}
	return c
}

func (c podCheck) findEffects(ctx context.Context, all []effect.Pods) podReport {
	starting := slices.DeleteFunc(slices.Clone(all), func(pods effect.Pods) bool { return !pods.Starts() })
	if len(starting) == 0 {
		return podReport{}
	}
	seen := c.readClusterState(ctx, starting)
	verdicts := c.dryRunAll(ctx, all, seen)

	effects := slices.Concat(c.missingReferences(starting, seen), c.rejectionEffects(verdicts, seen))
	admitted := make([]effect.Pods, len(verdicts))
	for i, v := range verdicts {
		admitted[i] = v.Pods
		effects = append(effects, schedulingEffects(v.Pods, seen)...)
	}
	for _, quota := range seen.quotas {
		effects = append(effects, effect.OnQuota(admitted, quota, seen.nodes.Items)...)
	}
	return podReport{effects: c.addFullQuotaEffects(effects, verdicts), unchecked: seen.failures.notes()}
}

// schedulingEffects reads beyond the first page of nodes only if that has no place for the pods.
func schedulingEffects(pods effect.Pods, seen *clusterState) []Effect {
	effects := effect.OnNodes(pods, seen.nodes.Items)
	if len(effects) > 0 && seen.nodes.Continue != "" {
		return effect.OnNodes(pods, seen.allNodes())
	}
	return effects
}

func (c podCheck) plannedAction(id manifest.ID) apply.Action {
	if i, planned := c.position[id]; planned {
		return c.changes[i].Action
	}
	return ""
}

// requiredObjects lists what must exist for the pods to start, and is not certain to come with the release in time.
func (c podCheck) requiredObjects(pods effect.Pods) []manifest.ID {
	var ids []manifest.ID
	for _, ref := range pods.References {
		if ref.Optional {
			continue
		}
		ids = append(ids, ref.ID)
		if c.plannedAction(ref.ID) == apply.Create && ref.Kind == "PersistentVolumeClaim" {
			// A claim that names its volume is bound whether or not its class exists.
			claim := c.desired[ref.ID]
			if class := claim.Text("spec", "storageClassName"); class != "" && claim.Text("spec", "volumeName") == "" {
				ids = append(ids, podspec.StorageClass(class).ID)
			}
		}
	}
	ids = slices.DeleteFunc(ids, func(id manifest.ID) bool {
		return isInEveryNamespace(id) || (c.desired[id] != nil || c.plannedAction(id) == apply.RunHook) && !c.isCreatedAfterHook(id, pods)
	})
	slices.SortFunc(ids, manifest.ID.Compare)
	return slices.Compact(ids)
}

// isCreatedAfterHook reports whether the pods are a hook's, which has to finish before the object is created.
func (c podCheck) isCreatedAfterHook(id manifest.ID, pods effect.Pods) bool {
	return c.plannedAction(pods.Object) == apply.RunHook && c.plannedAction(id) == apply.Create && c.position[id] > c.position[pods.Object]
}

func isInEveryNamespace(id manifest.ID) bool {
	return id.Kind == "ServiceAccount" && id.Name == "default" || id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt"
}

func (c podCheck) missingReferences(all []effect.Pods, seen *clusterState) []Effect {
	var effects []Effect
	for _, pods := range all {
		for _, id := range c.requiredObjects(pods) {
			missing := Effect{Name: effect.MissingReference, Object: pods.Object, Cause: id}
			switch {
			case c.isCreatedAfterHook(id, pods):
				missing.Message, missing.Fix = fmt.Sprintf("its pods need %s, which is created only after this hook", id), "make that an earlier hook"
			case seen.absent[id]:
				missing.Message = fmt.Sprintf("its pods need %s, which is neither in the release nor on the cluster", id)
				missing.Fix = "create it, unless a controller or a hook is about to"
			default:
				continue
			}
			effects = append(effects, missing)
		}
	}
	return effects
}

// isHookWithPods reports whether the change is a hook with pods, which can do anything.
func isHookWithPods(change apply.Change) bool {
	return change.Action == apply.RunHook && (change.Kind == "Job" || change.Kind == "Pod")
}
