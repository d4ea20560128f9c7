package documents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/tree"
)

// document is one YAML document of a render. It is decoded once, and that serves both sorting and applying.
type document struct {
	source, text string
	content      map[string]any

	kind string
	// events is nil unless the document is a hook.
	events []string

	unwrapOnce sync.Once
	unwrapped  []*manifest.Object
	unwrapErr  error
}

// objects returns the same pointers each time. Renders that share a document thus share its objects, and whatever their
// callers have cached about those, such as a validation or a masked copy.
func (d *document) objects() ([]*manifest.Object, error) {
	d.unwrapOnce.Do(func() { d.unwrapped, d.unwrapErr = manifest.Unwrap(d.source, d.content) })
	return d.unwrapped, d.unwrapErr
}

func (d *document) decode() (err error) {
	// Helm prints a newline after each document, which becomes part of a block scalar at the document's end.
	data := append(make([]byte, 0, len(d.text)+1), d.text...)
	d.content, err = yamlvalue.Map(append(data, '\n'), yamlvalue.Integers)
	if err == nil {
		err = d.readHeader()
	}
	if err != nil {
		return d.describeYAMLError(err)
	}
	return nil
}

// readHeader sets the kind and the hook events. It fails on the same documents as Helm does when it sorts them.
func (d *document) readHeader() error {
	hook, isHook := "", false
	if hasOrdinaryHeader(d.content) {
		object := manifest.New(d.content)
		d.kind = object.GetKind()
		hook, isHook = object.Annotation(manifest.HookAnnotation), object.IsHook()
	} else {
		var head releaseutil.SimpleHead
		if yaml.Unmarshal([]byte(d.text), &head) != nil {
			return errors.New("apiVersion, kind, metadata.name and each annotation must be text, and metadata and annotations must be maps")
		}
		d.kind = head.Kind
		if head.Metadata != nil {
			hook, isHook = head.Metadata.Annotations[manifest.HookAnnotation]
		}
	}
	d.events = nil
	if isHook {
		for event := range strings.SplitSeq(hook, ",") {
			d.events = append(d.events, strings.ToLower(strings.TrimSpace(event)))
		}
	}
	return nil
}

// hasOrdinaryHeader reports whether the header fields can be read straight from content. Otherwise the text is decoded
// again in Helm's way, which converts numbers to strings and matches keys in any letter case.
func hasOrdinaryHeader(content map[string]any) bool {
	metadata, _ := content["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	for _, value := range annotations {
		if !tree.Is[string](value) {
			return false
		}
	}
	return hasTypeOrIsAbsent[string](content, "apiVersion") && hasTypeOrIsAbsent[string](content, "kind") && hasTypeOrIsAbsent[map[string]any](content, "metadata") &&
		hasTypeOrIsAbsent[string](metadata, "name") && hasTypeOrIsAbsent[map[string]any](metadata, "annotations")
}

// hasTypeOrIsAbsent reports whether the value of key is a T or nil, and the key appears in no other letter case.
func hasTypeOrIsAbsent[T any](content map[string]any, key string) bool {
	for other, value := range content {
		if strings.EqualFold(other, key) && (other != key || value != nil && !tree.Is[T](value)) {
			return false
		}
	}
	return true
}

// describeYAMLError adds the template and the nearest key to a YAML error. It quotes no value, since that may be a
// secret.
func (d *document) describeYAMLError(err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
		if key, found := d.keyNear(line); found {
			_, cause, _ := strings.Cut(problem, ": ")
			problem = fmt.Sprintf("line %d of the rendered document, near %q: %s", line, key, cause)
		}
	}
	return fmt.Errorf("%s renders invalid YAML: %s", d.source, problem)
}

// keyNear returns the last plain key on or above a line. Anything long or with punctuation may be a part of a value.
func (d *document) keyNear(line int) (string, bool) {
	const maxKeyLength = 63
	lines := strings.Split(d.text, "\n")
	for _, before := range slices.Backward(lines[:min(line, len(lines))]) {
		key, _, found := strings.Cut(strings.TrimLeft(before, " -")+" ", ": ")
		if found && len(key) <= maxKeyLength && !strings.ContainsAny(key, ` "'#=`) {
			return key, true
		}
	}
	return "", false
}

func (d *document) isHook() bool { return d.events != nil }

func (d *document) isTest() bool { return slices.ContainsFunc(d.events, isTestEvent) }

func (d *document) isOnlyTest() bool {
	return d.isHook() && !slices.ContainsFunc(d.events, func(event string) bool { return !isTestEvent(event) })
}

func isTestEvent(event string) bool { return manifest.ParseHookEvent(event) == manifest.Test }

// unknownEvent returns an event that Helm does not know, such as crd-install. Helm drops such a hook.
func (d *document) unknownEvent() (string, bool) {
	for _, event := range d.events {
		when, action, _ := strings.Cut(event, "-")
		known := (when == "pre" || when == "post") && slices.Contains([]string{"install", "upgrade", "rollback", "delete"}, action)
		if !known && !isTestEvent(event) {
			return event, true
		}
	}
	return "", false
}

// sortDocuments puts hooks last, and sorts both groups in Helm's install order. Unknown kinds follow the known ones,
// alphabetically.
func sortDocuments(documents []*document, version helm.Version) {
	order := releaseutil.InstallOrder
	if version == helm.V4 {
		order = append(slices.Clip(order), "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
	}
	// Known kinds get negative ranks, so that the zero value ranks an unknown kind after them.
	ranks := make(map[string]int, len(order))
	for i, kind := range order {
		ranks[kind] = i - len(order)
	}
	rank := func(d *document) int {
		if d.isHook() {
			return ranks[d.kind] + len(order) + 1
		}
		return ranks[d.kind]
	}
	slices.SortStableFunc(documents, func(a, b *document) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a.kind, b.kind))
	})
}
