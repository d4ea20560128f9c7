package engine

import (
	"fmt"
	"strings"
	"text/template"

	"github.com/topoform/topoform/render/internal/limit"
)

// tplName is the name of the template that tpl makes of its text, as in Helm.
const tplName = "gotpl"

func (r *run) include(site Site, name string, dot any) (string, error) {
	t := r.set.lookup(name)
	if t == nil {
		return "", fmt.Errorf("no template is named %q", name)
	}
	return r.callTemplate(site, name, t, dot)
}

func (r *run) tpl(site Site, text string, dot any) (string, error) {
	if !strings.Contains(text, "{{") {
		return withoutNoValue(text), nil
	}
	trees := r.parser.parseTpl(text, r.dialect)
	if trees == nil {
		// The parser's error is dropped because it quotes the text, which is often a password with {{ in it.
		return "", &TplError{Text: text}
	}
	// Templates that the text defines must not outlive this call. Copying the set is slow, so it is done only if there
	// are any.
	if len(trees.named) > 0 {
		outer := r.set
		defer func() { r.set = outer }()
		r.set = outer.clone()
		r.set.addTrees(tplName, trees)
	}
	r.set.addDependencies(trees)
	t := r.set.templates.New(tplName)
	t.Tree = trees.top
	printed, err := r.callTemplate(site, "", t, dot)
	return withoutNoValue(printed), err
}

func (r *run) callTemplate(site Site, name string, t *template.Template, dot any) (string, error) {
	if r.usage.includes > limit.IncludeDepth {
		return "", limit.ErrIncludeDepth
	}
	if err := r.enter(site, name, dot); err != nil {
		return "", err
	}
	r.usage.includes++
	text, err := r.execute(t, dot)
	r.usage.includes--
	r.leave()
	if err != nil {
		return "", err
	}
	return text, r.countReceived(len(text))
}

// enter pushes a frame for a call of a template, and checks the limits.
func (r *run) enter(site Site, name string, dot any) error {
	if len(r.stack.frames) > limit.TemplateDepth {
		return limit.ErrTemplateDepth
	}
	isRenderedFile := name != "" && r.definedIn[name] == name && !isPartial(name)
	r.stack.push(site, name, dot, isRenderedFile)
	if err := r.step(); err != nil {
		return err
	}
	// Only a recursive template can grow a value by passing it on, so shallow calls skip the check.
	const usualDepth = 16
	if len(r.stack.frames) > usualDepth {
		return r.usage.checkStored(dot)
	}
	return nil
}

func (r *run) leave() {
	r.usage.heldByFrames -= r.stack.pop().heldBytes
}
