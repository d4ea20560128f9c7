package apply

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/topoform/topoform/apply/internal/fields"
	"github.com/topoform/topoform/manifest"
)

// Ignore selects fields that are set when an object is created, and left to other managers afterwards.
type Ignore struct {
	Target manifest.Target `json:"target"`
	// Paths are JSON pointers, in which * stands for every item of a list or key of a map.
	Paths []string `json:"paths"`
}

// Validate returns an error if the target or a path is malformed.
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

// omitIgnoredFields removes the ignored fields from the request. It also gives up the release's ownership of them,
// because the apiserver would otherwise delete them from the object.
func omitIgnoredFields(object ruleInput) (ruleResult, error) {
	pointers := filter(object.ignored, func(pointer string) bool { return pointer != replicasPointer || !restartsFromZero(object) })
	if len(pointers) == 0 {
		return ruleResult{}, nil
	}
	rest, omitted := fields.OmitIgnored(object.want, object.live, object.allFields, pointers)
	give := fieldpath.NewSet()
	for _, path := range omitted {
		give = give.Union(fields.Below(object.ownedFields, path))
	}
	return ruleResult{object: rest, give: give}, nil
}
