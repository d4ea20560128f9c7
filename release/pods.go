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

// A dry run of a Deployment says nothing about its pods, because admission, quotas and the scheduler see them only when
// the controller creates them. So before the first write, one pod of each changed template is checked against the
// cluster.

// podCheckTimeout bounds the check, so that a webhook that hangs does not use up the time of the apply.
const podCheckTimeout = 15 * time.Second

// podReport is the result of the pod check.
type podReport struct {
	effects []Effect
	// unchecked says what could not be checked, and why.
	unchecked []string
}

// podCheck holds the planned changes against which pods are checked.
type podCheck struct {
	*run

	changes []apply.Change
	// position is each object's index in changes, which are in the order of their execution.
	position map[manifest.ID]int
	desired  map[manifest.ID]*manifest.Object
}

// reportPods warns about pods that may not run. It refuses the plan if some pods certainly will not.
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

// blockingErrors joins one error for each effect that makes an apply refuse the plan.
func blockingErrors(effects []Effect) error {
	var problems []error
	for _, found := range effects {
		if found.Blocking {
			problems = append(problems, &apply.ObjectError{ID: found.Object, Err: errors.New(found.Reason())})
		}
	}
	return errors.Join(problems...)
}

// checkPods checks the pods that the plan will start. It ignores changes that only repair drift, so that a repair is
// never held up, and it sends no request if no pod changes.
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

// newPodCheck treats the objects that the release's dependencies will write as the first changes of the plan.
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

// findEffects predicts what will keep the pods from running: missing references, admission, nodes and quotas.
func (c podCheck) findEffects(ctx context.Context, all []effect.Pods) podReport {
	starting := slices.DeleteFunc(slices.Clone(all), func(pods effect.Pods) bool { return !pods.Starts() })
	if len(starting) == 0 {
		return podReport{}
	}
	state := c.readClusterState(ctx, starting)
	results := c.dryRunAll(ctx, all, state)

	effects := slices.Concat(c.missingReferences(starting, state), c.rejectionEffects(results, state))
	admitted := make([]effect.Pods, len(results))
	for i, result := range results {
		admitted[i] = result.Pods
		effects = append(effects, schedulingEffects(result.Pods, state)...)
	}
	for _, quota := range state.quotas {
		effects = append(effects, effect.OnQuota(admitted, quota, state.nodes.Items)...)
	}
	return podReport{effects: c.addFullQuotaEffects(effects, results), unchecked: state.failures.notes()}
}

// schedulingEffects reports pods that fit on no node. It reads beyond the first page of nodes only if none of those
// fits.
func schedulingEffects(pods effect.Pods, state *clusterState) []Effect {
	effects := effect.OnNodes(pods, state.nodes.Items)
	if len(effects) > 0 && state.nodes.Continue != "" {
		return effect.OnNodes(pods, state.allNodes())
	}
	return effects
}

func (c podCheck) plannedAction(id manifest.ID) apply.Action {
	if i, planned := c.position[id]; planned {
		return c.changes[i].Action
	}
	return ""
}

// requiredObjects lists the objects that must exist for the pods to start, except those that the release creates in
// time.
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
		inRelease := c.desired[id] != nil || c.plannedAction(id) == apply.RunHook
		return isInEveryNamespace(id) || inRelease && !c.isCreatedAfterHook(id, pods)
	})
	slices.SortFunc(ids, manifest.ID.Compare)
	return slices.Compact(ids)
}

// isCreatedAfterHook reports whether the pods belong to a hook that has to finish before the object is created.
func (c podCheck) isCreatedAfterHook(id manifest.ID, pods effect.Pods) bool {
	return c.plannedAction(pods.Object) == apply.RunHook && c.plannedAction(id) == apply.Create && c.position[id] > c.position[pods.Object]
}

func isInEveryNamespace(id manifest.ID) bool {
	return id.Kind == "ServiceAccount" && id.Name == "default" || id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt"
}

func (c podCheck) missingReferences(all []effect.Pods, state *clusterState) []Effect {
	var effects []Effect
	for _, pods := range all {
		for _, id := range c.requiredObjects(pods) {
			missing := Effect{Name: effect.MissingReference, Object: pods.Object, Cause: id}
			switch {
			case c.isCreatedAfterHook(id, pods):
				missing.Message = fmt.Sprintf("its pods need %s, which is created only after this hook", id)
				missing.Fix = "make that an earlier hook"
			case state.absent[id]:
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

// isHookWithPods reports whether the change runs a hook with pods. Such a hook can make any change to the cluster.
func isHookWithPods(change apply.Change) bool {
	return change.Action == apply.RunHook && (change.Kind == "Job" || change.Kind == "Pod")
}
