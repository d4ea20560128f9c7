package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/internal/advice"
)

// shownWaits bounds the live part of the display, which must fit on the screen to be redrawn.
const shownWaits = 8

// progress prints events as plain lines. On a terminal, what is still awaited stays below them and is
// redrawn in place.
type progress struct {
	out io.Writer
	// named prefixes each line with its release, for a run of several.
	named bool
	color bool
	// width is zero off a terminal.
	width int

	mu      sync.Mutex
	waiting map[string]string
	drawn   int
}

func newProgress(out io.Writer, named bool) *progress {
	p := &progress{out: out, named: named, color: wantsColor(out), waiting: map[string]string{}}
	if file, isFile := out.(*os.File); isFile && isTerminal(out) {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

func (p *progress) report(release string, event apply.Event) {
	key, line := release+" "+event.Object.String(), advice.Flags.Event(event)
	if p.named {
		line = release + ": " + line
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.Waiting && p.waiting[key] == line {
		return
	}
	if event.Waiting {
		p.waiting[key] = line
	} else if !event.Warning {
		delete(p.waiting, key)
	}

	switch {
	case event.Warning:
		p.draw(p.paint("33", "Warning: ") + line + "\n")
	case event.Waiting && p.width > 0:
		p.draw("")
	default:
		p.draw(line + "\n")
	}
}

// finish takes a release off the live display, and lets print write while the display is out of the way.
func (p *progress) finish(release string, print func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.waiting
	p.waiting = nil
	p.draw("")
	print()
	maps.DeleteFunc(waiting, func(key, _ string) bool { return strings.HasPrefix(key, release+" ") })
	p.waiting = waiting
	p.draw("")
}

// draw replaces the live part with the lasting text and a new live part, in one write.
func (p *progress) draw(lasting string) {
	var screen strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&screen, "\x1b[%dF\x1b[J", p.drawn)
	}
	screen.WriteString(lasting)
	if p.width > 0 {
		lines := slices.Sorted(maps.Values(p.waiting))
		if len(lines) > shownWaits {
			lines = append(lines[:shownWaits], fmt.Sprintf("and %d more", len(lines)-shownWaits))
		}
		for _, line := range lines {
			fmt.Fprintln(&screen, p.paint("2", fmt.Sprintf("%.*s", p.width-1, "… "+strings.Join(strings.Fields(line), " "))))
		}
		p.drawn = len(lines)
	}
	if screen.Len() > 0 {
		fmt.Fprint(p.out, screen.String())
	}
}

func (p *progress) paint(style, text string) string {
	if !p.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
