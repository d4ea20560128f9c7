package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/internal/kube/kinds"
	"github.com/topoform/topoform/manifest"
)

// cascade tells which data the garbage collector would delete together with an object. An owner does not list its
// dependents, so this is computed in reverse: from each object that holds data, up its owner references.
type cascade struct {
	dependents dependentsByOwner
	// unreadable names a resource or an owner that could not be read, so the dependents may be incomplete.
	unreadable string
}

// dependentsByOwner lists objects under the UID of each of their direct and indirect owners.
type dependentsByOwner map[types.UID][]manifest.ID

// findProtected returns a dependent of the owner that the user has not allowed to be deleted.
func (d dependentsByOwner) findProtected(owner types.UID, allowed manifest.Targets) (manifest.ID, bool) {
	for _, id := range d[owner] {
		if !allowed.Matches(id) {
			return id, true
		}
	}
	return manifest.ID{}, false
}

func (op operation) hasOwner() bool {
	return op.liveMeta != nil && len(op.liveMeta.OwnerReferences) > 0
}

func (p planner) indexByOwner(ctx context.Context, objects []operation) (dependentsByOwner, error) {
	objects = filter(objects, operation.hasOwner)
	owners, err := collectSuccesses(ctx, objects, func(op operation) ([]types.UID, error) {
		owners, _, err := p.readOwnerChain(ctx, op.liveMeta)
		return owners, err
	})
	if err != nil {
		return nil, err
	}
	found := dependentsByOwner{}
	for i, op := range objects {
		for _, owner := range owners[i] {
			found[owner] = append(found[owner], op.ID)
		}
	}
	return found, nil
}

// cascadeCache holds the reads that the guards of all objects share.
type cascadeCache struct {
	byNamespace parallel.Once[string, cascade]
	owners      parallel.Once[types.UID, []metav1.OwnerReference]
}

// readCascade finds the data that the objects of one namespace own. The namespace "" stands for cluster-scoped owners,
// which can own objects anywhere.
func (p planner) readCascade(ctx context.Context, namespace string) (cascade, error) {
	return p.reads.cascades.byNamespace.Do(namespace, func() (cascade, error) {
		holders := []schema.GroupKind{kindClaim}
		if namespace == "" {
			holders = append(holders, kindNamespace, schema.GroupKind{Kind: "PersistentVolume"}, kinds.CRD)
		}
		lists, errs := runConcurrently(ctx, holders, func(kind schema.GroupKind) ([]metav1.Object, error) {
			return p.applier.listAll(ctx, scope{p.applier.preferredResource(kind), namespace}, metav1.ListOptions{})
		})
		found := cascade{dependents: dependentsByOwner{}}
		for i, list := range lists {
			kind := holders[i]
			resource := p.applier.preferredResource(kind).Resource
			if apierrors.IsForbidden(errs[i]) {
				found.unreadable = resource
				continue
			}
			if errs[i] != nil {
				return found, fmt.Errorf("listing %s: %w", resource, errs[i])
			}
			for _, holder := range list {
				owners, unreadable, err := p.readOwnerChain(ctx, holder)
				if err != nil {
					return found, err
				}
				id := manifest.ID{Group: kind.Group, Kind: kind.Kind, Namespace: holder.GetNamespace(), Name: holder.GetName()}
				for _, owner := range owners {
					found.dependents[owner] = append(found.dependents[owner], id)
				}
				found.unreadable = cmp.Or(unreadable, found.unreadable)
			}
		}
		return found, nil
	})
}

// readOwnerChain returns the UIDs of the object's direct and indirect owners, and the name of any owner that it could
// not read.
func (p planner) readOwnerChain(ctx context.Context, object metav1.Object) (owners []types.UID, unreadable string, err error) {
	for queue := slices.Clone(object.GetOwnerReferences()); len(queue) > 0; queue = queue[1:] {
		owner := queue[0]
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
		// A claim that a pod owns is an ephemeral volume, which is meant to be deleted with the pod.
		if kind == kindPod || slices.Contains(owners, owner.UID) {
			continue
		}
		owners = append(owners, owner.UID)
		above, err := p.reads.cascades.owners.Do(owner.UID, func() ([]metav1.OwnerReference, error) {
			return p.readOwnerReferences(ctx, kind, object.GetNamespace(), owner)
		})
		if apierrors.IsForbidden(err) || isTemporary(err) {
			unreadable = owner.Kind + "/" + owner.Name
		} else if err != nil {
			return nil, "", fmt.Errorf("reading %s/%s, which owns %s: %w", owner.Kind, owner.Name, object.GetName(), err)
		}
		queue = append(queue, above...)
	}
	return owners, unreadable, nil
}

func (p planner) readOwnerReferences(ctx context.Context, kind schema.GroupKind, namespace string, owner metav1.OwnerReference) ([]metav1.OwnerReference, error) {
	resource, served := p.applier.API.Resource(kind.WithVersion(""))
	switch {
	case !served && p.applier.API.Unavailable(kind.Group):
		return nil, apierrors.NewServiceUnavailable(kind.Group)
	case !served || resource.Namespaced && namespace == corev1.NamespaceAll:
		return nil, nil // The garbage collector cannot follow such a reference either.
	case !resource.Namespaced:
		namespace = ""
	}
	state, err := p.applier.getState(ctx, resource, manifest.ID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: owner.Name})
	if state.meta == nil || state.meta.UID != owner.UID {
		return nil, cmp.Or(err, state.readErr)
	}
	return state.meta.OwnerReferences, nil
}
