package apply

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// Ignore leaves fields to others once the object exists.
type Ignore struct {
	Target manifest.Target `json:"target"`
	// Paths are JSON pointers, in which * stands for every item of a list or key of a map.
	Paths []string `json:"paths"`
}

// Validate reports a target or a path that is not well formed.
func (i Ignore) Validate() error {
	errs := []error{i.Target.Validate()}
	for _, path := range i.Paths {
		if !strings.HasPrefix(path, "/") {
			errs = append(errs, fmt.Errorf("the path %q must be a JSON pointer, such as /spec/replicas", path))
		}
	}
	return errors.Join(errs...)
}

func (o Options) ignoredPointers(id manifest.ID) []string {
	var pointers []string
	for _, ignore := range o.Ignore {
		if ignore.Target.Matches(id) {
			pointers = append(pointers, ignore.Paths...)
		}
	}
	return pointers
}

// leaveIgnoredFields takes the ignored fields out of what is sent, and gives up those that we own, which
// the apiserver would otherwise remove.
func leaveIgnoredFields(object liveObject) (verdict, error) {
	pointers := filter(object.ignored, func(pointer string) bool { return pointer != replicasPointer || !restartsFromZero(object) })
	if len(pointers) == 0 {
		return verdict{}, nil
	}
	rest, left := fields.Leave(object.want, object.live, object.known, pointers)
	give := fieldpath.NewSet()
	for _, path := range left {
		give = give.Union(fields.Below(object.ours, path))
	}
	return verdict{object: rest, give: give}, nil
}
