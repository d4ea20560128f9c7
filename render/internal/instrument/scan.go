package instrument

import (
	"iter"
	"strings"
)

// token is a word, a quoted string or one punctuation mark within an action.
type token struct {
	text  string
	start int
}

func (t token) end() int { return t.start + len(t.text) }

// action is what stands between {{ and }}.
type action struct {
	// start and past enclose its braces.
	start, past int
	tokens      []token
}

// scanner finds the actions of a template. The standard parser would take five times as long, and does
// not tell where a command ends. Mistakes are left for the engine to report.
type scanner struct {
	text string
	at   int
	// tokens is reused from action to action.
	tokens []token
	// malformed is set by an action or a comment that is empty or not closed.
	malformed bool
}

// next returns the next action that is not empty or a comment.
func (s *scanner) next() (action, bool) {
	for {
		offset := strings.Index(s.text[s.at:], "{{")
		if offset < 0 {
			return action{}, false
		}
		start := s.at + offset
		s.at = start + len("{{")
		if rest := s.text[s.at:]; len(rest) > 1 && rest[0] == '-' && isSpace(rest[1]) {
			s.at += len("- ")
		}
		if strings.HasPrefix(s.text[s.at:], "/*") {
			s.at = s.after(s.at+len("/*"), "*/")
			s.malformed = s.malformed || !closesAction(s.text[s.at:])
		} else if s.readTokens(); len(s.tokens) > 0 {
			return action{start, s.at, s.tokens}, true
		} else {
			s.malformed = true
		}
	}
}

func (s *scanner) readTokens() {
	s.tokens = s.tokens[:0]
	for s.at < len(s.text) {
		start, rest := s.at, s.text[s.at:]
		switch c := rest[0]; {
		case closesAction(rest):
			s.at = s.after(start, "}}")
			return
		case isSpace(c):
			s.at++
			continue
		case c == '`':
			s.at = s.after(start+1, "`")
		case c == '"' || c == '\'':
			for s.at++; s.at < len(s.text) && s.text[s.at] != c; s.at++ {
				if s.text[s.at] == '\\' {
					s.at++
				}
			}
			s.at = min(s.at+1, len(s.text))
		case isWord(c):
			for s.at++; s.at < len(s.text) && isWord(s.text[s.at]); {
				s.at++
			}
		default:
			s.at++
		}
		s.tokens = append(s.tokens, token{s.text[start:s.at], start})
	}
	s.malformed = true
}

func closesAction(rest string) bool {
	return strings.HasPrefix(rest, "}}") || rest != "" && isSpace(rest[0]) && strings.HasPrefix(rest[1:], "-}}")
}

// after returns the position past the next mark, or the end of the text.
func (s *scanner) after(from int, mark string) int {
	if offset := strings.Index(s.text[from:], mark); offset >= 0 {
		return from + offset + len(mark)
	}
	return len(s.text)
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// isWord reports whether c can be part of a name, a number, or a chain such as $x.a.b.
func isWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '$' || c == '_' || c >= 0x80
}

// word returns the text of the token at i, or "" outside the action.
func (a action) word(i int) string {
	if i < 0 || i >= len(a.tokens) {
		return ""
	}
	return a.tokens[i].text
}

// spaced reports whether the token at i stands apart from the one before it.
func (a action) spaced(i int) bool {
	return 0 < i && i < len(a.tokens) && a.tokens[i-1].end() < a.tokens[i].start
}

// end returns the position past the action's last token.
func (a action) end() int { return a.tokens[len(a.tokens)-1].end() }

// startsCommand reports whether the token at i is called with what follows it, and is not an argument.
func (a action) startsCommand(i int) bool {
	switch a.word(i - 1) {
	case "", "|", "(", "=", "if", "with", "range":
		return true
	}
	return i == 2 && (a.word(0) == "template" || a.word(0) == "block")
}

// commandEnd returns the position past the command that starts at i.
func (a action) commandEnd(i int) int {
	last := i
	for _, operand := range a.operands(i) {
		last = a.operandEnd(operand)
	}
	return a.tokens[last].end()
}

// operands visits those of a command from the token at i on, with their count and their first token.
func (a action) operands(i int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for n := 0; i < len(a.tokens) && a.word(i) != "|" && a.word(i) != ")" && yield(n, i); n++ {
			i = a.operandEnd(i) + 1
		}
	}
}

// operandEnd returns the index of the last token of the operand that starts at i.
func (a action) operandEnd(i int) int {
	for depth := nesting(a.word(i)); depth > 0 && i+1 < len(a.tokens); depth += nesting(a.word(i)) {
		i++
	}
	if next := a.word(i + 1); next != "" && isWord(next[0]) && !a.spaced(i+1) {
		i++
	}
	return i
}

// opening returns the index of the parenthesis that the one at i closes.
func (a action) opening(i int) int {
	for depth := 0; i > 0; i-- {
		if depth += nesting(a.word(i)); depth == 0 {
			break
		}
	}
	return i
}

func nesting(word string) int {
	switch word {
	case "(":
		return 1
	case ")":
		return -1
	}
	return 0
}
