package diff

import (
	"fmt"
	"io"
	"strings"

	"github.com/topoform/topoform/internal/inspect/effect"
)

// Style is how a diff is printed.
type Style int

// The styles.
const (
	Plain    Style = iota
	Color          // for a terminal
	Markdown       // for a comment on a pull request, and cut to fit one
)

// Report is everything that one command shows a reviewer, in the order in which it is printed.
type Report struct {
	Effects  []Effect
	Sections []Section
	Files    []File
	// Footer holds the last lines, such as the [Summary].
	Footer []string
}

// Section is the entries of one release. Its title may be empty.
type Section struct {
	Title   string
	Entries []Entry
}

// File is a path with its state, such as "missing".
type File struct{ State, Path string }

// Print writes the report. A change that many objects share is shown once.
func (r Report) Print(w io.Writer, style Style) error {
	var text string
	if style == Markdown {
		text = r.markdown()
	} else {
		text = r.text(style)
	}
	_, err := io.WriteString(w, text)
	return err
}

func (r Report) text(style Style) string {
	var out strings.Builder
	for _, group := range groupEffects(r.Effects) {
		sign := byte('!')
		if group.Name == effect.Restarts {
			sign = '~'
		}
		fmt.Fprintln(&out, style.paint(sign, "1;", string(group.Name)+":"), printable(group.subject(unquoted)+": "+group.Message))
		if group.Fix != "" {
			fmt.Fprintln(&out, "    fix:", printable(group.Fix))
		}
	}
	if len(r.Effects) > 0 {
		fmt.Fprintln(&out)
	}
	for _, section := range r.Sections {
		if section.Title != "" {
			fmt.Fprintf(&out, "%s\n\n", printable(section.Title))
		}
		for _, b := range blocksOf(section.Entries) {
			fmt.Fprintln(&out, style.paint(b.sign(), "1;", printable(fmt.Sprintf("%c %s %s%s", b.sign(), b.action, b.subject, b.details))))
			for _, l := range b.body {
				fmt.Fprintln(&out, "   ", style.paint(l.sign, "", l.String()))
			}
		}
		if section.Title != "" {
			fmt.Fprintln(&out)
		}
	}
	for _, file := range r.Files {
		fmt.Fprintf(&out, "%s: %s\n", file.State, printable(file.Path))
	}
	for _, text := range r.Footer {
		fmt.Fprintln(&out, printable(text))
	}
	return out.String()
}

func unquoted(text string) string { return text }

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
