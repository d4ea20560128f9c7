// Package etcd changes the membership of an etcd cluster that runs as a StatefulSet, without losing quorum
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
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
	if err != nil {
		return apply.MemberSteps{}, cluster.IgnoreNotFound(err)
	}
	resized := live.Annotations[apply.MembersAnnotation] != rendered.Annotations[apply.MembersAnnotation]
	o, err := s.observeSet(ctx, &set{StatefulSet: live, want: rendered.want})
	if apierrors.IsForbidden(err) {
		return unknownSteps(int(*live.Spec.Replicas), rendered.want, err.Error()), nil
	} else if err != nil {
		return apply.MemberSteps{}, err
	}
	if !o.quorum {
		return unknownSteps(o.replicas, o.want, needQuorum(o.state).why), nil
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
	return apply.MemberSteps{Steps: lines, ChangesSize: o.replicas != o.want}, nil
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
			p, unreachable := next(o.state), progress.staysCutOff(o)
			switch {
			case p.action == done:
				return nil
			case p.changes() && options.ReadOnly:
				return apply.ErrPlanOutdated
			case p.changes():
				if err = s.take(ctx, o, p); err == nil {
					progress.took(p, o.replicas != o.want)
					continue
				}
				err = fmt.Errorf("%s: %w", p, err)
			case unreachable || o.cutOff && p.action == idle:
				return progress.giveUp(o)
			case p.action == idle && !options.Wait:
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

// Describe lists the members with their roles and health, and then any alarms.
func (r *Resizer) Describe(ctx context.Context, id manifest.ID) ([]string, error) {
	s := &session{client: r.client, id: id}
	defer s.close()
	o, err := s.observe(ctx)
	if err != nil {
		return nil, err
	}
	if !o.quorum {
		return []string{needQuorum(o.state).why}, nil
	}
	var lines []string
	alarms := strings.Join(o.alarms, "\n")
	for _, t := range o.seats {
		if t.isMember() {
			lines = append(lines, t.describe())
			alarms = strings.ReplaceAll(alarms, strconv.FormatUint(t.id, 10), t.name)
		}
	}
	for alarm := range strings.Lines(alarms) {
		lines = append(lines, "alarm: "+strings.Join(strings.Fields(strings.NewReplacer("memberID:", "", "alarm:", "").Replace(alarm)), " "))
	}
	return lines, nil
}

func (t seat) describe() string {
	line := t.name + " (" + hex(t.id) + "): "
	switch {
	case t.leader:
		line += "leader"
	case t.isVoter():
		line += "follower"
	default:
		line += "learner"
	}
	if t.witness {
		line += ", in the witness zone"
	}
	if !t.healthy {
		line += ", down (" + cmp.Or(t.trouble, "not ready") + ")"
	}
	return line
}
