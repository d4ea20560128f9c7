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

// maxLiveLines limits the live lines, which can be redrawn only if they all fit on the screen.
const maxLiveLines = 8

// ANSI text styles.
const (
	dim    = "2"
	yellow = "33"
)

// progress prints a runner's events as lines. On a terminal, it shows what is still being waited for as live lines
// below the others, and redraws those in place.
type progress struct {
	out io.Writer
	// prefixRelease starts each line with the name of its release, for a command that works on several.
	prefixRelease bool
	// brief shows one live line for each release, and prints permanently only the events that need attention.
	brief bool
	color bool
	// width is the terminal's, or zero if out is not a terminal.
	width int

	mu sync.Mutex
	// waiting has a line for each object that is being waited for, keyed by "RELEASE OBJECT".
	waiting map[string]string
	// latest has the last line of each release.
	latest map[string]string
	// liveLineCount is how many live lines are on the screen now.
	liveLineCount int
}

func newProgress(out io.Writer, prefixRelease bool) *progress {
	p := &progress{out: out, prefixRelease: prefixRelease, color: wantsColor(out), waiting: map[string]string{}, latest: map[string]string{}}
	if file, isFile := out.(*os.File); isFile && isTerminal(out) {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

// start gives a release its live line in brief mode, before it has reported any event.
func (p *progress) start(release string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest[release] = release + ": planning"
	p.draw("")
}

func (p *progress) report(release string, event apply.Event) {
	key := release + " " + event.Object.String()
	line := advice.Flags.Event(event)
	if p.prefixRelease && release != "" {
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
	isLiveOnly := event.Waiting && p.width > 0
	if p.brief {
		isLiveOnly = !needsAttention
	}
	switch {
	case event.Warning:
		p.draw(p.colorize(yellow, "Warning: ") + line + "\n")
	case isLiveOnly:
		p.draw("")
	default:
		p.draw(line + "\n")
	}
}

// liveLines returns a line for each object that is being waited for. In brief mode it returns a line for each release:
// an object that the release is waiting for, or else its latest event.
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

// finish removes a release from the live lines. It calls print while they are erased, so that print can write to the
// same terminal.
func (p *progress) finish(release string, print func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(p.out, p.eraseSequence())
	p.liveLineCount = 0
	print()
	maps.DeleteFunc(p.waiting, func(key, _ string) bool { return strings.HasPrefix(key, release+" ") })
	delete(p.latest, release)
	p.draw("")
}

// eraseSequence returns the escape sequence that erases the live lines.
func (p *progress) eraseSequence() string {
	if p.liveLineCount == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dF\x1b[J", p.liveLineCount)
}

// draw erases the live lines, prints the permanent text, and prints the current live lines. It does so in one write, to
// avoid flicker.
func (p *progress) draw(permanent string) {
	var screen strings.Builder
	screen.WriteString(p.eraseSequence() + permanent)
	if p.width > 0 {
		lines := p.liveLines()
		if len(lines) > maxLiveLines {
			lines = append(lines[:maxLiveLines], fmt.Sprintf("and %d more", len(lines)-maxLiveLines))
		}
		for _, line := range lines {
			// A line that wrapped would take two rows, and only one of them would be erased.
			oneRow := fmt.Sprintf("%.*s", p.width-1, "… "+strings.Join(strings.Fields(line), " "))
			fmt.Fprintln(&screen, p.colorize(dim, oneRow))
		}
		p.liveLineCount = len(lines)
	}
	if screen.Len() > 0 {
		fmt.Fprint(p.out, screen.String())
	}
}

func (p *progress) colorize(style, text string) string {
	if !p.color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
