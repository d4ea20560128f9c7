// Package etcd resizes, repairs and maintains an etcd cluster that runs as a StatefulSet, without losing quorum
// or data.
//
// It keeps no account of work in progress. It observes the pods and the members, decides one step with a
// pure function (see rules.go), takes it and observes again, so it can be killed at any point.
package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/cluster"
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

// Steps forecasts what Resize would do. It refuses a new size that cannot be reached safely. A size that
// was asked for earlier refuses nothing, since this apply may bring the cure.
func (r *Resizer) Steps(ctx context.Context, object *manifest.Object) (apply.MemberSteps, error) {
	statefulSet, err := manifest.As[appsv1.StatefulSet](object)
	if err != nil {
		return apply.MemberSteps{}, err
	}
	rendered, err := newSet(statefulSet)
	if err != nil {
		return apply.MemberSteps{}, err
	}
	s := &session{client: r.client, id: object.ID()}
	defer s.close()
	live, err := s.statefulSet(ctx)
	if cluster.IgnoreNotFound(err) != nil {
		return apply.MemberSteps{}, err
	}
	exists := err == nil
	// A zone that has lost its nodes since it was named must not stop the repairs.
	if zone := rendered.Annotations[WitnessZoneAnnotation]; zone != "" && (!exists || zone != live.Annotations[WitnessZoneAnnotation]) {
		if err := s.checkWitnessZone(ctx, zone); err != nil {
			return apply.MemberSteps{}, err
		}
	}
	if !exists {
		return apply.MemberSteps{}, nil
	}
	return s.steps(ctx, &set{StatefulSet: live}, rendered)
}

func (s *session) steps(ctx context.Context, live, rendered *set) (apply.MemberSteps, error) {
	resized := live.Annotations[apply.MembersAnnotation] != rendered.Annotations[apply.MembersAnnotation]
	supposed := &set{StatefulSet: live.DeepCopy(), want: rendered.want}
	metav1.SetMetaDataAnnotation(&supposed.ObjectMeta, WitnessZoneAnnotation, rendered.Annotations[WitnessZoneAnnotation])
	o, err := s.observeSet(ctx, supposed)
	if apierrors.IsForbidden(err) {
		return unknownSteps(int(*live.Spec.Replicas), rendered.want, err.Error()), nil
	} else if err != nil {
		return apply.MemberSteps{}, err
	}
	from, to := live.settings(), rendered.settings()
	if err := admit(o.state, from, to); err != nil || !o.quorum {
		return unknownSteps(o.replicas, o.want, needQuorum(o.state).why), err
	}
	o.target, o.targetQuota = to.version, to.quota
	if from.version != to.version || from.quota != to.quota || !slices.Equal(from.trusted, to.trusted) {
		for i, pod := range o.pods {
			o.seats[i].outdated = pod != nil
		}
	}
	var lines []string
	for _, p := range forecast(o.state) {
		if p.action == refuse && resized {
			return apply.MemberSteps{}, errors.New(p.why)
		}
		if p.action != idle {
			lines = append(lines, p.String())
		}
	}
	return apply.MemberSteps{Steps: lines, ChangesSize: o.neededPods() != o.want}, nil
}

func unknownSteps(replicas, want int, why string) apply.MemberSteps {
	if replicas == want {
		return apply.MemberSteps{}
	}
	step := fmt.Sprintf("go from %d to %d members, by steps that cannot be told now (%s)", replicas, want, why)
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

func (s *session) resize(ctx context.Context, progress *progress, options apply.ResizeOptions) error {
	for {
		o, err := s.observe(ctx)
		if err == nil {
			progress.saw(o)
			p, unreachable := next(o.state), progress.staysCutOff(o)
			switch {
			case p.action == done:
				return nil
			case p.changes() && options.ReadOnly:
				return apply.ErrPlanOutdated
			case p.changes():
				if err = s.take(ctx, o, p); err == nil {
					progress.took(p)
					if reason := eventReasons[p.action]; reason != "" {
						s.announce(ctx, o.set, corev1.EventTypeNormal, reason, p.String())
					}
					continue
				}
				err = fmt.Errorf("%s: %w", p, err)
			case unreachable || o.cutOff && p.action == idle:
				return progress.giveUp(o)
			case !options.Wait && (p.action == idle || progress.staysWithoutPods(o)):
				progress.leave(o, p)
				return nil
			default:
				err = errors.New(p.why)
			}
		}
		if apierrors.IsForbidden(err) || errors.Is(err, errUnmanageable) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", cmp.Or(progress.holdUp, err), context.Cause(ctx))
		}
		progress.heldUp(err)
		select {
		case <-ctx.Done():
		case <-time.After(progress.pause()):
		}
	}
}
