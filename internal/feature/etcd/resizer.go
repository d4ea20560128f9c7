package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// Resizer is the [apply.Resizer] for etcd.
type Resizer struct {
	client *cluster.Client
}

// NewResizer returns a Resizer for the StatefulSets of one Kubernetes cluster.
func NewResizer(client *cluster.Client) *Resizer {
	return &Resizer{client: client}
}

// Steps forecasts what Resize would do once the object is applied. It returns an error if the object asks for a new
// size that cannot be reached safely. An unsafe size from an earlier apply is not an error, because this apply may fix
// the cause.
func (r *Resizer) Steps(ctx context.Context, object *manifest.Object) (apply.MemberSteps, error) {
	statefulSet, err := manifest.As[appsv1.StatefulSet](object)
	if err != nil {
		return apply.MemberSteps{}, err
	}
	rendered, err := newMemberSet(statefulSet)
	if err != nil {
		return apply.MemberSteps{}, err
	}
	s := &session{client: r.client, id: object.ID()}
	defer s.close()
	live, err := s.getStatefulSet(ctx)
	if cluster.IgnoreNotFound(err) != nil {
		return apply.MemberSteps{}, err
	}
	exists := err == nil
	// Check the zone only when it changes. A witness zone that later loses its nodes must not block repairs.
	zone := rendered.Annotations[WitnessZoneAnnotation]
	if zone != "" && (!exists || zone != live.Annotations[WitnessZoneAnnotation]) {
		if err := s.checkWitnessZone(ctx, zone); err != nil {
			return apply.MemberSteps{}, err
		}
	}
	if !exists {
		return apply.MemberSteps{}, nil
	}
	return s.forecastSteps(ctx, &memberSet{StatefulSet: live}, rendered)
}

// forecastSteps observes the live cluster as if the rendered StatefulSet had been applied, and simulates the steps.
func (s *session) forecastSteps(ctx context.Context, live, rendered *memberSet) (apply.MemberSteps, error) {
	resized := live.Annotations[apply.MembersAnnotation] != rendered.Annotations[apply.MembersAnnotation]
	hypothetical := &memberSet{StatefulSet: live.DeepCopy(), desiredMembers: rendered.desiredMembers}
	metav1.SetMetaDataAnnotation(&hypothetical.ObjectMeta, WitnessZoneAnnotation, rendered.Annotations[WitnessZoneAnnotation])
	o, err := s.observeSet(ctx, hypothetical)
	if apierrors.IsForbidden(err) {
		return unknownSteps(int(*live.Spec.Replicas), rendered.desiredMembers, err.Error()), nil
	} else if err != nil {
		return apply.MemberSteps{}, err
	}
	from, to := live.memberSettings(), rendered.memberSettings()
	if err := validateChange(o.clusterState, from, to); err != nil || !o.quorum {
		return unknownSteps(o.replicas, o.desiredMembers, requireQuorum(o.clusterState).reason), err
	}
	o.targetVersion, o.targetQuota = to.version, to.quota
	needsRestart := from.version != to.version || from.quota != to.quota || !slices.Equal(from.trustedCAs, to.trustedCAs)
	if needsRestart {
		for i, pod := range o.pods {
			o.instances[i].outdated = pod != nil
		}
	}
	var lines []string
	for _, st := range forecast(o.clusterState) {
		if st.action == refuse && resized {
			return apply.MemberSteps{}, errors.New(st.reason)
		}
		if st.action != idle {
			lines = append(lines, st.String())
		}
	}
	return apply.MemberSteps{Steps: lines, ChangesSize: o.neededPods() != o.desiredMembers}, nil
}

func unknownSteps(replicas, desired int, reason string) apply.MemberSteps {
	if replicas == desired {
		return apply.MemberSteps{}
	}
	step := fmt.Sprintf("go from %d to %d members, by steps that cannot be forecast now (%s)", replicas, desired, reason)
	return apply.MemberSteps{Steps: []string{step}, ChangesSize: true}
}

// Resize takes steps until none is left or ctx ends.
func (r *Resizer) Resize(ctx context.Context, id manifest.ID, options apply.ResizeOptions) (apply.MemberSteps, error) {
	s := &session{client: r.client, id: id}
	defer s.close()
	progress := &progress{id: id, report: options.Report}
	err := s.resize(ctx, progress, options)
	return progress.taken, err
}

// resize is the membership loop. It retries after most errors, because the next observation may allow progress.
func (s *session) resize(ctx context.Context, progress *progress, options apply.ResizeOptions) error {
	for {
		finished, err := s.resizeOnce(ctx, progress, options)
		switch {
		case finished, apierrors.IsForbidden(err), errors.Is(err, errUnmanageable):
			return err
		case err == nil:
			continue
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", cmp.Or(progress.waitCause, err), context.Cause(ctx))
		}
		progress.reportWaiting(err)
		parallel.Sleep(ctx, progress.pollInterval())
	}
}

// resizeOnce observes the cluster and takes at most one step. Unless finished is true, an error is a reason to wait.
func (s *session) resizeOnce(ctx context.Context, progress *progress, options apply.ResizeOptions) (finished bool, err error) {
	o, err := s.observe(ctx)
	if err != nil {
		return false, err
	}
	progress.noteSizeChange(o)
	unreachableTooLong := progress.trackUnreachable(o)
	st := nextStep(o.clusterState)
	switch {
	case st.action == done:
		return true, nil
	case st.isChange() && options.ReadOnly:
		return true, apply.ErrPlanOutdated
	case st.isChange():
		if err := s.executeStep(ctx, o, st); err != nil {
			return false, fmt.Errorf("%s: %w", st, err)
		}
		progress.reportStep(st)
		if reason := eventReasons[st.action]; reason != "" {
			s.recordEvent(ctx, o.set, corev1.EventTypeNormal, reason, st.String())
		}
		return false, nil
	case unreachableTooLong || o.unreachable && st.action == idle:
		return true, progress.giveUpUnreachable(o)
	case !options.Wait && (st.action == idle || progress.hasNoPodsForTooLong(o)):
		progress.reportNotWaiting(o, st)
		return true, nil
	}
	return false, errors.New(st.reason)
}
