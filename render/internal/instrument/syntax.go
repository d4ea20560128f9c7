package instrument

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Masterminds/sprig/v3"
)

// functions holds the names that Helm's engine knows.
var functions = sync.OnceValue(func() map[string]any {
	known := sprig.GenericFuncMap()
	delete(known, "env")
	delete(known, "expandenv")
	for name := range strings.FieldsSeq(`and or not call index slice len print printf println html js urlquery eq ne lt le gt ge
		include tpl required lookup toYaml toYamlPretty fromYaml fromYamlArray fromJsonArray toToml fromToml`) {
		known[name] = nil
	}
	return known
})

// syntax tells whether a template is sure to parse, which is what allows parts of it to be kept from the
// engine without hiding a mistake. It knows only the common forms, and doubts all others.
type syntax struct {
	doubtful  bool
	variables []string
	scopes    []scope
	defined   map[string]bool
}

// scope is an open if, with, range or define.
type scope struct {
	keyword string
	// outer holds the variables from before it.
	outer   []string
	hasElse bool
}

func (s *syntax) check(a action) {
	const longest = 1000
	s.doubtful = s.doubtful || len(a.tokens) > longest || !s.accepts(a)
}

func (s *syntax) accepts(a action) bool {
	keyword, open := a.word(0), len(s.scopes)-1
	switch keyword {
	case "if", "with", "range":
		s.scopes = append(s.scopes, scope{keyword: keyword, outer: s.variables})
		return a.followsKeyword(1) && s.statement(a, 1)
	case "else":
		if open < 0 || s.scopes[open].hasElse || s.scopes[open].keyword == "define" {
			return false
		}
		s.scopes[open].hasElse = len(a.tokens) == 1
		chained := a.word(1) == s.scopes[open].keyword && a.word(1) != "range"
		return len(a.tokens) == 1 || chained && a.followsKeyword(2) && s.statement(a, 2)
	case "end":
		if open >= 0 {
			s.variables, s.scopes = s.scopes[open].outer, s.scopes[:open]
		}
		return open >= 0 && len(a.tokens) == 1
	case "break", "continue":
		return len(a.tokens) == 1 && slices.ContainsFunc(s.scopes, func(s scope) bool { return s.keyword == "range" && !s.hasElse })
	case "define":
		name, err := strconv.Unquote(a.word(1))
		isNew := !s.defined[name] && !strings.Contains(name, "/")
		s.scopes, s.variables, s.defined[name] = append(s.scopes, scope{keyword: keyword, outer: s.variables}), nil, true
		return err == nil && isNew && open < 0 && len(a.tokens) == 2 && a.spaced(1) && isString(a.word(1))
	case "template":
		return a.spaced(1) && isString(a.word(1)) && (len(a.tokens) == 2 || a.spaced(2) && s.pipeline(a, 2) == len(a.tokens))
	}
	return s.statement(a, 0)
}

// statement accepts the rest of an action as a pipeline, whose result may be assigned.
func (s *syntax) statement(a action, i int) bool {
	if a.word(0) == "range" && a.word(i+1) == "," && isVariable(a.word(i)) && a.assigns(i+2) > 0 {
		s.variables, i = append(s.variables, a.word(i)), i+2
	}
	if length := a.assigns(i); length > 0 {
		s.variables, i = append(s.variables, a.word(i)), i+length
	}
	return s.pipeline(a, i) == len(a.tokens)
}

// pipeline returns the index past the pipeline that starts at i, or -1.
func (s *syntax) pipeline(a action, i int) int {
	for i = s.operand(a, i); i > 0 && i < len(a.tokens) && a.word(i) != ")"; {
		if a.word(i) == "|" && isFunction(a.word(i+1)) {
			i += 2
		} else if a.spaced(i) {
			i = s.operand(a, i)
		} else {
			return -1
		}
	}
	return i
}

// operand returns the index past the operand that starts at i, or -1.
func (s *syntax) operand(a action, i int) int {
	word := a.word(i)
	switch {
	case word == "(":
		if i = s.pipeline(a, i+1); a.word(i) != ")" {
			return -1
		} else if !a.spaced(i+1) && isFields(a.word(i+1)) {
			i++
		}
	case word == "-" && !a.spaced(i+1) && isDecimal(a.word(i+1)):
		i++
	case strings.HasPrefix(word, "$"):
		name, _, chained := strings.Cut(word, ".")
		if name != "$" && !slices.Contains(s.variables, name) || chained && !isFields(word[len(name):]) {
			return -1
		}
	case word == ".", isFields(word), isString(word), isDecimal(word), isFunction(word), word == "true", word == "false", word == "nil":
	default:
		return -1
	}
	return i + 1
}

// assigns returns how many tokens at i assign a variable, which is none if they do not.
func (a action) assigns(i int) int {
	switch {
	case !isVariable(a.word(i)):
	case a.word(i+1) == ":" && a.word(i+2) == "=" && !a.spaced(i+2):
		return 3
	case a.word(i+1) == "=" && a.spaced(i+1):
		return 2
	}
	return 0
}

func (a action) followsKeyword(i int) bool { return a.spaced(i) || a.word(i) == "(" }

func isFunction(word string) bool {
	_, known := functions()[word]
	return known
}

func isVariable(word string) bool { return strings.HasPrefix(word, "$") && isName(word[1:]) }

// isFields reports whether word is a chain such as .a.b.
func isFields(word string) bool {
	chain, found := strings.CutPrefix(word, ".")
	for found {
		var name string
		if name, chain, found = strings.Cut(chain, "."); !isName(name) {
			return false
		} else if !found {
			return true
		}
	}
	return false
}

func isName(word string) bool {
	return word != "" && !isNumber(word) && !strings.ContainsFunc(word, func(r rune) bool { return r == '.' || r == '$' || r >= 0x80 })
}

func isString(word string) bool {
	if !strings.HasPrefix(word, `"`) && !strings.HasPrefix(word, "`") {
		return false
	}
	_, err := strconv.Unquote(word)
	return err == nil
}

func isDecimal(word string) bool {
	if !isNumber(word) || strings.Trim(word, "0123456789.") != "" {
		return false
	}
	_, err := strconv.ParseInt(word, 0, 64)
	if strings.Contains(word, ".") {
		_, err = strconv.ParseFloat(word, 64)
	}
	return err == nil
}
