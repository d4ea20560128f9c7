package diff

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"strings"
)

// Style is how a diff is printed.
type Style int

// The styles.
const (
	Plain    Style = iota
	Color          // for a terminal
	Markdown       // for a comment on a pull request
)

// foldFrom is the number of lines from which Markdown starts an object folded.
const foldFrom = 20

// Print writes the entries. It leaves the [Summary] to the caller.
func Print(w io.Writer, entries []Entry, style Style) error {
	out := bufio.NewWriter(w)
	for _, entry := range entries {
		var body []line
		for _, field := range entry.Fields {
			body = append(body, field.lines()...)
		}
		if style == Markdown {
			out.WriteString(entry.markdown(body)) //nolint:errcheck // Flush reports it.
		} else {
			out.WriteString(entry.text(body, style)) //nolint:errcheck // Flush reports it.
		}
	}
	return out.Flush()
}

func (e Entry) text(body []line, style Style) string {
	var out strings.Builder
	heading := fmt.Sprintf("%c %s %s%s", e.sign(), e.Action, e.Object, e.details())
	fmt.Fprintln(&out, style.paint(e.sign(), "1;", printable(heading)))
	for _, l := range body {
		fmt.Fprintln(&out, "   ", style.paint(l.sign, "", l.String()))
	}
	return out.String()
}

func (e Entry) markdown(body []line) string {
	heading := fmt.Sprintf("<b>%s</b> <code>%s</code>%s", e.Action, escape(e.Object.String()), escape(e.details()))
	if len(body) == 0 {
		return "<p>" + heading + "</p>\n\n"
	}
	var code strings.Builder
	for _, l := range body {
		if l.sign == '~' {
			l.sign = '!' // what diff highlighters know as a change
		}
		fmt.Fprintln(&code, l)
	}
	fence := "```"
	for strings.Contains(code.String(), fence) {
		fence += "`"
	}
	open := " open"
	if len(body) >= foldFrom {
		open = ""
	}
	return fmt.Sprintf("<details%s><summary>%s</summary>\n\n%sdiff\n%s%s\n\n</details>\n\n", open, heading, fence, &code, fence)
}

func escape(text string) string {
	return html.EscapeString(printable(text))
}

func (e Entry) details() string {
	var details string
	if e.Object.Namespace != "" {
		details = " in " + e.Object.Namespace
	}
	if e.Note != "" {
		details += " (" + e.Note + ")"
	}
	if e.Open != "" {
		details += " [the apiserver's verdict is open: " + e.Open + "]"
	}
	return details
}

func (e Entry) sign() byte {
	switch e.Action {
	case "create", "add":
		return '+'
	case "prune", "remove":
		return '-'
	case "replace":
		return '!'
	case "keep":
		return '='
	case "hook":
		return '>'
	}
	return '~'
}

func (l line) String() string {
	return string(l.sign) + " " + printable(l.text)
}

func (s Style) paint(sign byte, weight, text string) string {
	if s != Color || sign == ' ' {
		return text
	}
	color := "36"
	switch sign {
	case '+':
		color = "32"
	case '-', '!':
		color = "31"
	case '~':
		color = "33"
	}
	return "\x1b[" + weight + color + "m" + text + "\x1b[0m"
}
