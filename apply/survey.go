package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/topoform/topoform/cluster"
	"github.com/topoform/topoform/internal/kinds"
	"github.com/topoform/topoform/manifest"
)

const (
	// fewObjects are cheaper to get one by one than to find among all of their kind.
	fewObjects = 8
	pageSize   = 2000
)

// Survey is the live metadata of a release's objects.
type Survey struct {
	applier   *Applier
	inventory Inventory

	mu sync.Mutex
	// live holds nil for an object that is absent, and nothing for one whose API did not answer.
	live map[manifest.ID]*metav1.PartialObjectMetadata
}

// scope is what one list or watch covers.
type scope struct {
	resource  cluster.Resource
	namespace string
}

// Survey reads the metadata of the inventory's objects, with one list for each kind and namespace.
func (a *Applier) Survey(ctx context.Context, inventory Inventory) (*Survey, error) {
	survey := &Survey{applier: a, inventory: inventory, live: map[manifest.ID]*metav1.PartialObjectMetadata{}}
	wanted := map[scope][]manifest.ID{}
	for _, entry := range inventory {
		if entry.Role != Hooked && entry.Role != Kept {
			survey.want(wanted, entry)
		}
	}
	return survey, survey.read(ctx, wanted, true)
}

// Drifted lists the objects that are not as the last apply left them.
func (s *Survey) Drifted() []manifest.ID {
	var drifted []manifest.ID
	for _, entry := range s.inventory {
		if !s.intact(entry) {
			drifted = append(drifted, entry.ID)
		}
	}
	return drifted
}

// Inherits reports whether any inherited object exists, and is still Helm's.
func (s *Survey) Inherits() bool {
	return slices.ContainsFunc(s.inventory, func(entry Entry) bool {
		return s.live[entry.ID] != nil && s.applier.inherits(s.live[entry.ID], entry)
	})
}

// Settled reports whether applying the same objects again is sure to do nothing.
func (s *Survey) Settled(now time.Time) bool {
	return !slices.ContainsFunc(s.inventory, func(entry Entry) bool {
		return entry.Recheck || entry.Membership != "" && entry.Role == Applied ||
			entry.Withheld.due(now, s.applier.API.Version) || !s.intact(entry)
	})
}

func (s *Survey) intact(entry Entry) bool {
	switch live, known := s.live[entry.ID]; {
	case !known && entry.Hash != "":
		return true // Unknown is not absent.
	case live == nil:
		return entry.Intact(s.applier.manager(), nil)
	default:
		return entry.Intact(s.applier.manager(), live)
	}
}

// resourceFor finds an entry's resource, in another version if its own is no longer served.
func (a *Applier) resourceFor(entry Entry) (cluster.Resource, bool) {
	if resource, served := a.API.Resource(entry.GroupKind().WithVersion(entry.Version)); served {
		return resource, true
	}
	if resource, served := a.API.Resource(entry.GroupKind().WithVersion("")); served || entry.Resource == "" {
		return resource, served
	}
	return cluster.Resource{
		GroupVersionResource: schema.GroupVersionResource{Group: entry.Group, Version: entry.Version, Resource: entry.Resource},
		Kind:                 entry.Kind,
		Namespaced:           entry.Namespace != "",
	}, !a.API.Unavailable(entry.Group)
}

// want notes that an object is to be read, unless its state is known.
func (s *Survey) want(wanted map[scope][]manifest.ID, entry Entry) {
	if _, known := s.live[entry.ID]; known {
		return
	}
	if resource, served := s.applier.resourceFor(entry); served {
		where := scope{resource, entry.Namespace}
		wanted[where] = append(wanted[where], entry.ID)
	} else if !s.applier.API.Unavailable(entry.Group) {
		s.live[entry.ID] = nil
	}
}

// read lists where that saves requests, and gets what is left: few objects, or a kind that may not be listed.
func (s *Survey) read(ctx context.Context, wanted map[scope][]manifest.ID, labelled bool) error {
	type single struct {
		where scope
		id    manifest.ID
	}
	var early, late []single
	var scopes []scope
	for where, ids := range wanted {
		if len(ids) > fewObjects || labelled && len(ids) > 1 {
			scopes = append(scopes, where)
			continue
		}
		for _, id := range ids {
			early = append(early, single{where, id})
		}
	}
	getAll := func(singles []single) error {
		return each(ctx, singles, func(one single) error { return s.get(ctx, one.where, one.id) })
	}
	gotEarly := make(chan error, 1)
	go func() { gotEarly <- getAll(early) }()

	err := each(ctx, scopes, func(where scope) error {
		left, err := s.list(ctx, where, wanted[where], labelled)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range left {
			late = append(late, single{where, id})
		}
		return err
	})
	return errors.Join(err, <-gotEarly, getAll(late))
}

// list finds what it can of these objects, and returns those that it can say nothing about.
func (s *Survey) list(ctx context.Context, where scope, ids []manifest.ID, labelled bool) ([]manifest.ID, error) {
	missing := map[string]manifest.ID{}
	for _, id := range ids {
		missing[id.Name] = id
	}
	options := metav1.ListOptions{Limit: pageSize}
	if labelled {
		// With a limit, an older apiserver would go to etcd page by page. A release bounds this list.
		options = metav1.ListOptions{LabelSelector: s.applier.selectorFor(where)}
	}
	for more := true; more; more = options.Continue != "" {
		page, err := s.applier.metadata(where.resource, where.namespace).List(ctx, options)
		if apierrors.IsNotFound(err) {
			labelled = false // There is none of this kind at all.
			break
		} else if apierrors.IsForbidden(err) || apierrors.IsServiceUnavailable(err) {
			return slices.Collect(maps.Values(missing)), nil
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", where.resource.Resource, err)
		}
		for _, live := range page.Items {
			if id, found := missing[live.Name]; found {
				s.note(id, &live)
				delete(missing, live.Name)
			}
		}
		options.Continue = page.Continue
	}

	left := slices.Collect(maps.Values(missing))
	switch {
	case !labelled:
		for _, id := range left {
			s.note(id, nil)
		}
		return nil, nil
	case len(left) > fewObjects:
		return s.list(ctx, where, left, false)
	default:
		return left, nil // They may only have lost the label.
	}
}

func (s *Survey) get(ctx context.Context, where scope, id manifest.ID) error {
	live, err := s.applier.metadata(where.resource, where.namespace).Get(ctx, id.Name, metav1.GetOptions{})
	switch {
	case err == nil || apierrors.IsNotFound(err):
		s.note(id, live)
	case !apierrors.IsServiceUnavailable(err) || kinds.BuiltIn(id.GroupKind()):
		return fmt.Errorf("%s: %w", id, err)
	}
	return nil
}

func (s *Survey) note(id manifest.ID, live *metav1.PartialObjectMetadata) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live[id] = live
}

func (a *Applier) selectorFor(where scope) string {
	if where.resource.Group == "" && where.resource.Kind == kindNamespace.Kind {
		return ReleaseLabel
	}
	return ReleaseLabel + "=" + a.Name
}
