package documents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/base/yamlvalue"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/tree"
)

// document is one YAML document of a render. It is decoded once, for sorting and for applying alike.
type document struct {
	source, text string
	content      map[string]any

	kind string
	// events is nil unless the document is a hook.
	events []string
}

func (d *document) decode() (err error) {
	// Helm prints a newline after each document, and a block of text at its end keeps that.
	d.content, err = yamlvalue.Map(append(append(make([]byte, 0, len(d.text)+1), d.text...), '\n'), yamlvalue.Integers)
	if err == nil {
		err = d.readHead()
	}
	if err != nil {
		return d.explain(err)
	}
	return nil
}

// readHead finds the kind and the hook events, and fails where Helm's reading of them does.
func (d *document) readHead() error {
	hook, isHook := "", false
	if hasOrdinaryHead(d.content) {
		object := manifest.New(d.content)
		d.kind, hook, isHook = object.GetKind(), object.Annotation(manifest.HookAnnotation), object.IsHook()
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

// hasOrdinaryHead reports whether Helm would have nothing to coerce or refuse, nor a key in the wrong case to accept.
func hasOrdinaryHead(content map[string]any) bool {
	metadata, _ := content["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	for _, value := range annotations {
		if !tree.Is[string](value) {
			return false
		}
	}
	return holds[string](content, "apiVersion") && holds[string](content, "kind") && holds[map[string]any](content, "metadata") &&
		holds[string](metadata, "name") && holds[map[string]any](metadata, "annotations")
}

// holds reports whether content has a T or nothing under that key, and has the key in no other spelling.
func holds[T any](content map[string]any, key string) bool {
	for other, value := range content {
		if strings.EqualFold(other, key) && (other != key || value != nil && !tree.Is[T](value)) {
			return false
		}
	}
	return true
}

// explain names the template and the key near a YAML error. It quotes no value, which may be a secret.
func (d *document) explain(err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	var line int
	if _, err := fmt.Sscanf(problem, "line %d:", &line); err == nil {
		lines := strings.Split(d.text, "\n")
		for _, before := range slices.Backward(lines[:min(line, len(lines))]) {
			key, _, found := strings.Cut(strings.TrimLeft(before, " -")+" ", ": ")
			if found && len(key) < 64 && !strings.ContainsAny(key, ` "'#=`) {
				_, cause, _ := strings.Cut(problem, ": ")
				problem = fmt.Sprintf("line %d of the rendered document, near %q: %s", line, key, cause)
				break
			}
		}
	}
	return fmt.Errorf("%s renders invalid YAML: %s", d.source, problem)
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

// sortDocuments puts hooks last, and each part in Helm's order of installation.
func sortDocuments(documents []*document, version helm.Version) {
	order := releaseutil.InstallOrder
	if version == helm.V4 {
		order = append(slices.Clip(order), "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
	}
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
