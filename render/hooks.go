package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/text"
	"github.com/topoform/topoform/render/internal/draw"
)

// hooks has the methods that rewritten templates call. Package instrument says where.
type hooks struct {
	draw.Functions

	run *engineRun
}

// Step is called on each turn of a range.
func (h hooks) Step() string {
	h.run.step()
	return ""
}

// In adds to the name of a site the turn of each range around it, as pairs of key and element.
func (hooks) In(site string, turns ...any) string {
	for turn := range slices.Chunk(turns, 2) {
		site += draw.Item(turn[0], turn[1])
	}
	return site
}

// Enter, Callee and Leave surround an include that can lead to a draw.
func (h hooks) Enter(site, callee string, dot any) any {
	if h.run.trail.Push(site, callee, dot) > maxCallDepth {
		h.run.abort(errTooDeep)
	}
	return dot
}

func (h hooks) Callee() string {
	callee, _ := h.run.trail.Top()
	return callee
}

func (h hooks) Leave(result string) string {
	h.run.trail.Pop()
	return result
}

// Tpl, Pending, Dot and Done surround tpl, which is called only if something is pending.
func (h hooks) Tpl(site, template string, dot any) string {
	h.Enter(site, "", dot)
	h.run.tplTexts = append(h.run.tplTexts, template)
	return template
}

func (h hooks) Pending() string {
	return h.run.rewriteText(h.run.tplTexts[len(h.run.tplTexts)-1])
}

func (h hooks) Dot() any {
	_, dot := h.run.trail.Top()
	return dot
}

func (h hooks) Done(result, template string) string {
	h.run.tplTexts = h.run.tplTexts[:len(h.run.tplTexts)-1]
	if !strings.Contains(template, "{{") {
		result = strings.ReplaceAll(template, "<no value>", "")
	}
	return h.Leave(result)
}

// Has returns value if it has that chain of keys, as far as it is made of maps.
func (hooks) Has(chain string, value any) (any, error) {
	within := value
	for key := range strings.SplitSeq(chain, ".") {
		keys, isMap := within.(map[string]any)
		if !isMap {
			break
		}
		var found bool
		if within, found = keys[key]; !found {
			return nil, fmt.Errorf(".%s: there is no key %q; %s", chain, key, text.Suggest(key, slices.Sorted(maps.Keys(keys))))
		}
	}
	return value, nil
}

func (h hooks) Env(name string) (string, error) {
	if h.run.env == nil {
		return "", fmt.Errorf("a chart cannot read %s or any other part of the environment; only your own *.gotmpl values can", name)
	}
	return h.run.env(name), nil
}

func (h hooks) RequiredEnv(name string) (string, error) {
	value, err := h.Env(name)
	if err == nil && value == "" {
		err = fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, err
}

// Fail lets one complaint pass. Some of Bitnami's charts refuse in NOTES.txt any upgrade that does not repeat
// their generated passwords, because Helm would draw new ones. Here they are kept.
func (h hooks) Fail(message string) (string, error) {
	if h.run.keepsPasswords && strings.HasSuffix(h.run.trail.File(), notesFile) && strings.Contains(message, "You must provide your current passwords") {
		return "", nil
	}
	return "", errors.New(strings.TrimSpace(message))
}

// Keys and Values fix an order that Sprig leaves to chance, which would make every apply a change.
func (hooks) Keys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func (h hooks) Values(dict map[string]any) []any {
	values := []any{}
	for _, key := range h.Keys(dict) {
		values = append(values, dict[key])
	}
	return values
}
