package diff

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

const (
	// markdownSize is what fits a comment on GitHub, 65,536 characters, with room for a workflow's own words.
	markdownSize = 60_000
	// foldFrom is the number of lines from which a block starts folded.
	foldFrom = 20

	cutNotice = "This is cut to fit a comment. The text format has more, and JSON has all."
)

// detail says how much of each block is kept: how many lines of a new object and of any other, and how much of a line.
type detail struct{ created, other, width int }

// levelsOfDetail gives up what a reviewer needs least first: the content of new objects, and then the ends of long changes.
func levelsOfDetail() []detail {
	const all, wide = math.MaxInt, 1000
	return []detail{{all, all, all}, {100, all, wide}, {10, all, wide}, {0, all, wide}, {0, 200, wide}, {0, 50, 300}, {0, 10, 300}, {0, 3, 200}, {0, 0, 200}}
}

func (r Report) markdown() string {
	head := markdownList("<p><b>Effects</b></p>\n", effectItems(r.Effects), markdownSize/2)
	tail := markdownList("", fileItems(r.Files), markdownSize/10)
	for _, text := range r.Footer[max(len(r.Footer)-foldFrom, 0):] {
		if text != "" {
			tail += escape(clip(text, 500)) + "\n\n"
		}
	}
	room := markdownSize - len(head) - len(tail)

	blocks := make([][]block, len(r.Sections))
	for i, section := range r.Sections {
		blocks[i] = blocksOf(section.Entries)
	}
	var pieces []piece
	for level, kept := range levelsOfDetail() {
		pieces = r.pieces(blocks, kept)
		if level == 1 {
			tail = cutNotice + "\n\n" + tail
		}
		if body := joinPieces(pieces); len(body) <= room {
			return head + body + tail
		}
	}
	kept := mostNotable(pieces, room)
	return fmt.Sprintf("%s%s… and %d more.\n\n%s", head, joinPieces(kept), len(pieces)-len(kept), tail)
}

// piece is a title or a block in Markdown. Those of a lower rank are the last to be left out.
type piece struct {
	text string
	rank int
}

func (r Report) pieces(blocks [][]block, kept detail) []piece {
	var pieces []piece
	for i, section := range r.Sections {
		if section.Title != "" {
			pieces = append(pieces, piece{text: "### " + escape(section.Title) + "\n\n"})
		}
		for _, b := range blocks[i] {
			pieces = append(pieces, piece{b.markdown(kept), 1 + strings.IndexByte("-!=>~+", b.sign())})
		}
	}
	return pieces
}

func joinPieces(pieces []piece) string {
	var out strings.Builder
	for _, p := range pieces {
		out.WriteString(p.text)
	}
	return out.String()
}

// mostNotable returns, in their order, the pieces that fit. What is deleted or replaced is the last to go.
func mostNotable(pieces []piece, room int) []piece {
	order := make([]int, len(pieces))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return pieces[a].rank - pieces[b].rank })
	fitting := slices.IndexFunc(order, func(i int) bool {
		room -= len(pieces[i].text)
		return room < 0
	})
	var kept []piece
	for _, i := range slices.Sorted(slices.Values(order[:max(fitting, 0)])) {
		kept = append(kept, pieces[i])
	}
	return kept
}

func (b block) markdown(kept detail) string {
	heading := fmt.Sprintf("<b>%s</b> %s%s", b.action, code(b.subject), escape(clip(b.details, kept.width)))
	most := kept.other
	if b.sign() == '+' || b.sign() == '>' {
		most = kept.created
	}
	body := b.body[:min(len(b.body), most)]
	if len(body) == 0 {
		return "<p>" + heading + "</p>\n\n"
	}
	var text strings.Builder
	for _, l := range body {
		if l.sign == '~' {
			l.sign = '!' // what diff highlighters know as a change
		}
		fmt.Fprintln(&text, clip(l.String(), kept.width))
	}
	if len(body) < len(b.body) {
		fmt.Fprintf(&text, "  … and %s\n", count(len(b.body)-len(body), "more line"))
	}
	fence := "```"
	for strings.Contains(text.String(), fence) {
		fence += "`"
	}
	open := " open"
	if len(body) >= foldFrom {
		open = ""
	}
	return fmt.Sprintf("<details%s><summary>%s</summary>\n\n%sdiff\n%s%s\n\n</details>\n\n", open, heading, fence, &text, fence)
}

func effectItems(effects []Effect) []string {
	var items []string
	for _, group := range groupEffects(effects) {
		group.Note, group.Object.Namespace = escape(group.Note), escape(group.Object.Namespace)
		item := fmt.Sprintf("<b>%s</b> %s: %s", group.Name, group.subject(code), escape(clip(group.Message, 2000)))
		if group.Fix != "" {
			item += "<br>Fix: " + escape(group.Fix)
		}
		items = append(items, item)
	}
	return items
}

func fileItems(files []File) []string {
	items := make([]string, len(files))
	for i, file := range files {
		items[i] = file.State + ": " + code(file.Path)
	}
	return items
}

// markdownList writes as many items as fit. It is HTML, within which a chart's text cannot pass for Markdown.
func markdownList(title string, items []string, room int) string {
	if len(items) == 0 {
		return ""
	}
	var out strings.Builder
	for i, item := range items {
		if out.Len()+len(item) > room {
			fmt.Fprintf(&out, "<li>… and %d more.</li>\n", len(items)-i)
			break
		}
		fmt.Fprintf(&out, "<li>%s</li>\n", item)
	}
	return title + "<ul>\n" + out.String() + "</ul>\n\n"
}

func clip(text string, width int) string {
	if len(text) <= width {
		return text
	}
	return strings.ToValidUTF8(text[:width], "") + "…"
}

func code(text string) string { return "<code>" + escape(text) + "</code>" }

func escape(text string) string { return html.EscapeString(printable(text)) }
