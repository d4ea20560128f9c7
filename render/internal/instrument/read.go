package instrument

import (
	"strconv"
	"strings"
)

// Dialect says which kind of template is read.
type Dialect int

const (
	// Chart is a chart's own template.
	Chart Dialect = 0
	// Values is a template of values. It can call env and requiredEnv, and a missing key is an error.
	Values Dialect = 1
	// Guarded can be added to either, for a template that has put a map inside itself.
	Guarded Dialect = 2
)

type treatment int

const (
	untouched treatment = iota
	// replaced functions become the method of the same name.
	replaced
	// sized functions are replaced unless their first argument is a small number.
	sized
	// drawn functions become a method that is first told where it is called.
	drawn
)

func (d Dialect) treatment(function string) treatment {
	switch function {
	case "randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey",
		"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey":
		return drawn
	case "now", "ago", "date", "htmlDate", "keys", "values", "repeat", "untilStep", "seq", "toYaml", "fromYaml", "deepCopy", "fail",
		"set", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite":
		return replaced
	case "until", "indent", "nindent":
		return sized
	case "env", "requiredEnv":
		if d&Values != 0 {
			return replaced
		}
	}
	return untouched
}

// block is an open if, with, range or define.
type block struct {
	body *body
	// keyword is that of the define or block that opened the body.
	keyword token
	// items is an expression for the turns of the ranges around it, such as `$key $value`.
	items string
	// branch is one more than its index in branches, or zero.
	branch int
}

type reader struct {
	*Template
	dialect Dialect
	block   block
	outer   []block
	syntax  syntax
}

// Read finds what has to be rewritten in a template.
func Read(text string, dialect Dialect) *Template {
	top := &body{}
	r := reader{Template: &Template{text: text, bodies: []*body{top}}, dialect: dialect, block: block{body: top}}
	r.syntax.defined = map[string]bool{}
	for actions := (scanner{text: text}); ; {
		a, found := actions.next()
		if !found {
			r.parses = !actions.malformed && !r.syntax.doubtful && len(r.outer) == 0
			return r.Template
		}
		r.syntax.check(a)
		for i, t := range a.tokens {
			if c := t.text[0]; 'a' <= c && c <= 'z' {
				if dialect&Guarded != 0 {
					r.guardCall(a, i)
				}
				r.function(a, i)
			} else if dialect&Values != 0 && (c == '.' || c == '$') {
				r.requireKeys(a, i)
			}
		}
		if dialect&Guarded != 0 {
			r.guardPrint(a)
		}
		r.control(a)
	}
}

func (r *reader) edit(start, end int, text string) {
	r.block.body.hooked = true
	r.edits = append(r.edits, edit{start, end, text})
}

// call notes a call. Its body fetches the hooks in any case, which counts a step of endless recursion.
func (r *reader) call(c call) {
	b, isFile := r.block.body, c.callee == "" && strings.Contains(r.text[c.start:c.end], ".Template.")
	b.hooked, b.callees = true, append(b.callees, callee{c.callee, isFile, c.end})
	r.calls = append(r.calls, c)
}

func (r *reader) function(a action, i int) {
	start := a.tokens[i].start
	name, _, chained := strings.Cut(a.word(i), ".")
	end := start + len(name)
	niladic := name == "now" || name == "uuidv4"
	if !niladic && (chained || !a.startsCommand(i)) {
		return
	}
	switch name {
	case "include":
		callee, _ := strconv.Unquote(a.word(i + 1))
		r.call(call{site: r.site(a, i), callee: callee, start: start, end: a.commandEnd(i)})
		return
	case "dict":
		for n, operand := range a.operands(i + 1) {
			if t := a.tokens[operand]; n%2 == 0 && t.text == "$" {
				r.edit(t.start, t.end(), "("+Variable+".Key $)")
			}
		}
		return
	case "tpl":
		r.block.body.usesTpl = true
		// Helm copies every template for each tpl. Text without an action, which is most, is spared that.
		r.edit(start, end, Variable+".Tpl "+r.site(a, i).expression(r.text))
		r.edit(a.commandEnd(i), a.commandEnd(i), "|"+Variable+".Done (and "+Variable+".Pending (tpl "+Variable+".Pending "+Variable+".Dot))")
		return
	}

	treatment := r.dialect.treatment(name)
	if treatment == untouched || treatment == sized && len(a.word(i+1)) <= 3 && isNumber(a.word(i+1)) {
		return
	}
	method := Variable + "." + strings.ToUpper(name[:1]) + name[1:]
	if treatment == drawn {
		r.block.body.draws = true
		method += " " + r.site(a, i).expression(r.text)
	}
	if niladic {
		method = "(" + method + ")"
	}
	r.edit(start, end, method)
}

func isNumber(word string) bool { return word != "" && '0' <= word[0] && word[0] <= '9' }

// requireKeys turns x.a.b into (x|Has "a.b").a.b, since Helm's strict mode cannot be had with lookup.
func (r *reader) requireKeys(a action, i int) {
	t := a.tokens[i]
	receiver, keys, _ := strings.Cut(t.text, ".")
	if keys == "" || isNumber(keys) {
		return
	}
	start, dot := t.start, t.start+len(receiver)
	if receiver == "" && a.word(i-1) == ")" && a.tokens[i-1].end() == t.start {
		start = a.tokens[a.opening(i-1)].start
		r.edit(start, start, "(")
	} else if receiver == "" {
		r.edit(start, start, "(.")
	} else {
		r.edit(start, start, "(")
	}
	r.edit(dot, dot, "|"+Variable+".Has "+strconv.Quote(keys)+")")
}

// control follows the nesting of blocks.
func (r *reader) control(a action) {
	switch a.word(0) {
	case "if", "with":
		r.outer = append(r.outer, r.block)
		r.openBranch(a, 1)
	case "else":
		r.closeBranch(a)
		r.openBranch(a, 2)
	case "range":
		r.outer = append(r.outer, r.block)
		r.openBranch(a, 1)
		r.edit(a.end(), a.end(), " }}{{"+Variable+".Step")
		if a.word(2) == "," {
			r.block.items += " " + a.word(1) + " " + a.word(3)
		} else if a.word(2) == ":" || a.word(2) == "=" {
			r.block.items += " 0 " + a.word(1)
		} else {
			r.block.items += " 0 ."
		}
	case "template":
		name, _ := strconv.Unquote(a.word(1))
		r.call(call{site: r.site(a, 0), callee: name, start: a.start, end: a.end(), action: true, hasArgument: len(a.tokens) > 2})
	case "define", "block":
		name, _ := strconv.Unquote(a.word(1))
		if a.word(0) == "block" {
			r.block.body.hooked, r.block.body.callees = true, append(r.block.body.callees, callee{name: name, at: a.end()})
		}
		r.outer = append(r.outer, r.block)
		r.block = block{body: &body{name: name, start: a.end()}, keyword: a.tokens[0]}
		r.bodies = append(r.bodies, r.block.body)
	case "end":
		r.closeBranch(a)
		if len(r.outer) == 1 && r.block.keyword.text == "define" {
			r.block.body.end, r.block.body.removal = a.start, edit{r.block.keyword.start, a.end(), `""`}
		}
		if last := len(r.outer) - 1; last >= 0 {
			r.block, r.outer = r.outer[last], r.outer[:last]
		}
	}
}

// openBranch leaves out those of named templates, whose dot can be anything.
func (r *reader) openBranch(a action, keywords int) {
	if r.block.branch = 0; r.block.body == r.bodies[0] && len(a.tokens) > keywords {
		r.branches = append(r.branches, branch{action: a.start, skip: keywords, start: a.past})
		r.block.branch = len(r.branches)
	}
}

func (r *reader) closeBranch(a action) {
	if r.block.branch > 0 {
		r.branches[r.block.branch-1].end = a.start
	}
}
