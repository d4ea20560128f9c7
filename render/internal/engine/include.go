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
	return r.call(site, name, t, dot)
}

func (r *run) tpl(site Site, text string, dot any) (string, error) {
	if !strings.Contains(text, "{{") {
		return withoutNoValue(text), nil
	}
	trees := r.parser.parseTpl(text, r.dialect)
	if trees == nil {
		// The parser's error quotes the text, and a password with {{ in it is the usual cause.
		return "", &TplError{Text: text}
	}
	// What the text defines must be gone afterwards. Copying the set is slow, so it is done only then.
	if len(trees.named) > 0 {
		outer := r.set
		defer func() { r.set = outer }()
		r.set = outer.clone()
		r.set.addTrees(tplName, trees)
	}
	r.set.addDependencies(trees)
	t := r.set.templates.New(tplName)
	t.Tree = trees.top
	printed, err := r.call(site, "", t, dot)
	return withoutNoValue(printed), err
}

func (r *run) call(site Site, name string, t *template.Template, dot any) (string, error) {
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
	return text, r.received(len(text))
}

func (r *run) enter(site Site, name string, dot any) error {
	if len(r.stack.frames) > limit.TemplateDepth {
		return limit.ErrTemplateDepth
	}
	r.stack.push(site, name, dot, name != "" && r.definedIn[name] == name && !isPartial(name))
	if err := r.step(); err != nil {
		return err
	}
	// Only recursion can grow a value by passing it on, and other charts need not pay for the check.
	const usualDepth = 16
	if len(r.stack.frames) > usualDepth {
		return r.usage.hold(dot)
	}
	return nil
}

func (r *run) leave() {
	r.usage.inFrames -= r.stack.pop().held
}
