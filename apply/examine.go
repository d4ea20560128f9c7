package apply

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

// errDecided is how a rule says that it has settled the step, and the live object stays as it is.
var errDecided = errors.New("decided")

// rules fit what is sent to the object as it lives, or refuse the change. They run in this order, and
// only for an object that exists and may have changed.
var rules = []func(context.Context, *planner, *step) error{
	guardCRD,
	shareNamespace,
	keepJobLabels,
	keepMembersOnRollback,
	leaveAutoscaledReplicas,
	leaveIgnoredFields,
	clearRollingUpdate,
	clearRivals,
}

// examine decides what becomes of one desired object.
func (p *planner) examine(ctx context.Context, s *step) error {
	_, known := p.survey.live[s.ID]
	same := s.was.Hash == s.next.Hash
	withholdTrafficDistribution(p, s)

	var err error
	switch {
	case same && !known:
		s.warn("not checked: its API is unavailable")
		s.leaveAlone()
	case same && (p.unchanged(s) || slices.Contains(p.Leave, s.ID)):
		s.leaveAlone()
	case hasExpired(s):
	case s.meta == nil || s.meta.DeletionTimestamp != nil:
		s.Drift = same
		s.deferred = !known
		err = p.examineNew(ctx, s)
	default:
		s.Drift = same && !p.survey.intact(s.was)
		err = p.examineLive(ctx, s)
	}
	return s.want.problem(err)
}

// unchanged reports whether hashes alone show that there is nothing to do.
func (p *planner) unchanged(s *step) bool {
	needsALook := s.was.Recheck || s.was.Withheld.due(p.Now, p.API.Version) || s.was.Role == Borrowed && p.Adopt
	return !needsALook && slices.Equal(s.was.Ignored, s.next.Ignored) && p.survey.intact(s.was)
}

func (p *planner) examineNew(ctx context.Context, s *step) error {
	s.Action = Create
	if s.meta != nil {
		s.Note = "once the deletion of the old one has finished"
	}
	s.succeed(s.was.Replacing)
	s.After = s.object
	if !p.Upgrade || s.meta != nil {
		return nil
	}
	_, err := p.dryRun(ctx, s)
	s.After = s.object
	return err
}

func (p *planner) examineLive(ctx context.Context, s *step) error {
	if ours, err := p.claimObject(s); !ours {
		return err
	}
	live, err := p.get(ctx, s.resource, s.ID)
	if apierrors.IsNotFound(err) {
		s.meta = nil
		return p.examineNew(ctx, s)
	} else if err != nil {
		return err
	}
	s.live = live
	for _, rule := range rules {
		if err := rule(ctx, p, s); errors.Is(err, errDecided) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return p.compare(ctx, s)
}

// compare asks the apiserver what the write would make of the live object.
func (p *planner) compare(ctx context.Context, s *step) error {
	s.Action, s.Before = Update, s.live
	result, err := p.dryRun(ctx, s)
	if err == nil && p.staysHeadless(s) {
		return p.planReplacement(ctx, s, []string{"spec.clusterIP"})
	} else if fields := immutableFields(err); len(fields) > 0 {
		return p.planReplacement(ctx, s, fields)
	} else if err != nil {
		return err
	}
	if result == nil {
		s.After = p.predict(s.live, s.object, s.handover)
		return nil
	}

	s.After = result
	if !s.handover.adopt {
		s.Managers = slices.DeleteFunc(losers(s.live, result, p.manager()), func(m string) bool { return m == ignoredManager })
	}
	if len(s.Managers) > 0 {
		s.Note = "takes back fields changed by " + strings.Join(s.Managers, ", ")
	} else if !s.handover.adopt && !s.handover.give.Empty() {
		s.Note = "leaves " + strings.Join(strings.Fields(s.handover.give.Leaves().String()), ", ") + " to others from now on"
	}
	ours := func(object metav1.Object) string {
		return fieldsOwnedBy(object.GetManagedFields(), p.manager()).String()
	}
	if !s.handover.needed(s.live, p.manager()) && sameContent(s.live, result) && ours(s.live) == ours(result) {
		s.Change = Change{ID: s.ID}
		s.settle(s.live, p.manager())
	} else if s.Note == "" && sameContent(s.live, result) {
		s.Note = "only the owners of its fields change"
	}
	return nil
}

// dryRun returns the object as the write would leave it, or nil where the apiserver cannot tell yet.
func (p *planner) dryRun(ctx context.Context, s *step) (*manifest.Object, error) {
	if s.deferred = s.deferred || p.redefined.Has(s.GroupKind()) || p.newNamespaces.Has(s.Namespace); s.deferred {
		return nil, nil
	}
	body, err := p.send(ctx, s, true)
	switch {
	case len(s.typos) > 0:
		return nil, errors.New(strings.Join(s.typos, "; "))
	case err == nil:
		result := &manifest.Object{}
		err = json.Unmarshal(body, &result.Object)
		p.noteSecret(result)
		return result, err
	case p.Preview && unauthorized(err):
		p.approximate.Store(true)
		return nil, nil
	case premature(err):
		s.deferred = true
		return nil, nil
	default:
		return nil, explain(err)
	}
}

// sameContent compares two states of an object, but for what changes without anyone's asking.
func sameContent(a, b *manifest.Object) bool {
	content := func(object *manifest.Object) map[string]any {
		fields, metadata := maps.Clone(object.Object), maps.Clone(asMap(object.Field("metadata")))
		delete(metadata, "managedFields")
		delete(metadata, "resourceVersion")
		if kinds.BuiltIn(object.ID().GroupKind()) {
			delete(fields, "status")
		}
		fields["metadata"] = metadata
		return fields
	}
	return reflect.DeepEqual(content(a), content(b))
}
