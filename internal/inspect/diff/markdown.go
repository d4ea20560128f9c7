package diff

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
)

const (
	// markdownSize leaves room for a workflow's own text within the 65,536 characters of a comment on GitHub.
	markdownSize = 60_000
	// foldFrom is the number of lines from which a block is collapsed at first.
	foldFrom = 20

	cutNotice = "This is cut to fit a comment. The text format has more, and JSON has all."
)

// detail limits each block: the lines for a new object, the lines for any other, and the bytes of a line.
type detail struct{ created, other, width int }

// levelsOfDetail are tried in order until the report fits. They drop the content of new objects first, and then the
// ends of long changes.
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
	kept := keepMostImportant(pieces, room)
	return fmt.Sprintf("%s%s… and %d more.\n\n%s", head, joinPieces(kept), len(pieces)-len(kept), tail)
}

// piece is a title or a block in Markdown. Pieces of a higher rank are dropped first.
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

// keepMostImportant returns the pieces that fit, in their original order. Deletions and replacements are dropped last.
func keepMostImportant(pieces []piece, room int) []piece {
	order := make([]int, len(pieces))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return pieces[a].rank - pieces[b].rank })
	fitting := 0
	for fitting < len(order) && len(pieces[order[fitting]].text) <= room {
		room -= len(pieces[order[fitting]].text)
		fitting++
	}
	var kept []piece
	for _, i := range slices.Sorted(slices.Values(order[:fitting])) {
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
	var out strings.Builder
	for _, l := range body {
		if l.sign == '~' {
			l.sign = '!' // Diff highlighters mark a changed line with this sign.
		}
		fmt.Fprintln(&out, clip(l.String(), kept.width))
	}
	if len(body) < len(b.body) {
		fmt.Fprintf(&out, "  … and %s\n", text.Count(len(b.body)-len(body), "more line"))
	}
	fence := "```"
	for strings.Contains(out.String(), fence) {
		fence += "`"
	}
	open := " open"
	if len(body) >= foldFrom {
		open = ""
	}
	return fmt.Sprintf("<details%s><summary>%s</summary>\n\n%sdiff\n%s%s\n\n</details>\n\n", open, heading, fence, &out, fence)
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

// markdownList writes as many items as fit. It uses HTML, inside which a chart's text is not interpreted as Markdown.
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
