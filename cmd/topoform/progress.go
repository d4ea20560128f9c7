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
	"github.com/topoform/topoform/internal/feature/advice"
	"github.com/topoform/topoform/manifest"
)

// shownWaits bounds the live part of the display, which must fit on the screen to be redrawn.
const shownWaits = 8

// progress prints events as plain lines. On a terminal, what is still awaited stays below them and is
// redrawn in place.
type progress struct {
	out io.Writer
	// named prefixes each line with its release, for a run of several.
	named bool
	// brief gives each release one live line, and lets only what needs attention last.
	brief bool
	color bool
	// width is zero off a terminal.
	width int

	mu      sync.Mutex
	waiting map[string]string
	latest  map[string]string
	drawn   int
}

func newProgress(out io.Writer, named bool) *progress {
	p := &progress{out: out, named: named, color: wantsColor(out), waiting: map[string]string{}, latest: map[string]string{}}
	if file, isFile := out.(*os.File); isFile && isTerminal(out) {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

// start puts a release on the brief display, before it has anything to report.
func (p *progress) start(release string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest[release] = release + ": planning"
	p.draw("")
}

func (p *progress) report(release string, event apply.Event) {
	key, line := release+" "+event.Object.String(), advice.Flags.Event(event)
	if p.named && release != "" {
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
	if !event.Warning {
		p.latest[release] = line
	}

	needsAttention := event.Trouble || event.Needs != (apply.Consent{}) || event.Object == (manifest.ID{})
	switch {
	case event.Warning:
		p.draw(p.paint("33", "Warning: ") + line + "\n")
	case p.brief && !needsAttention, !p.brief && event.Waiting && p.width > 0:
		p.draw("")
	default:
		p.draw(line + "\n")
	}
}

// liveLines returns what is awaited or, if brief, a line for each release: something that it awaits, or its latest news.
func (p *progress) liveLines() []string {
	if !p.brief {
		return slices.Sorted(maps.Values(p.waiting))
	}
	lines := maps.Clone(p.latest)
	for _, key := range slices.Sorted(maps.Keys(p.waiting)) {
		release, _, _ := strings.Cut(key, " ")
		lines[release] = p.waiting[key]
	}
	return slices.Sorted(maps.Values(lines))
}

// finish takes a release off the live display, and lets print write while the display is out of the way.
func (p *progress) finish(release string, print func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(p.out, p.erasure())
	p.drawn = 0
	print()
	maps.DeleteFunc(p.waiting, func(key, _ string) bool { return strings.HasPrefix(key, release+" ") })
	delete(p.latest, release)
	p.draw("")
}

// erasure takes the live part off the screen.
func (p *progress) erasure() string {
	if p.drawn == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dF\x1b[J", p.drawn)
}

// draw replaces the live part with the lasting text and a new live part, in one write.
func (p *progress) draw(lasting string) {
	var screen strings.Builder
	screen.WriteString(p.erasure() + lasting)
	if p.width > 0 {
		lines := p.liveLines()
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
