package documents

import (
	"strings"
	"unicode"

	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/limit"
)

// split cuts text into documents at the same places as Helm's regular expressions, but much faster. It stops once there
// are more documents than the limit.
func split(text string, version helm.Version) []string {
	if version == helm.V4 {
		return splitKeepingEnds(text)
	}
	return splitTrimmed(text)
}

// splitTrimmed follows Helm 3. It cuts at a line that starts with three dashes, unless there is only white space since
// the last cut, and trims each document.
func splitTrimmed(text string) []string {
	const space = " \t\n\f\r"
	text = strings.TrimSpace(text)
	if rest, found := strings.CutPrefix(text, "---"); found {
		text = strings.TrimLeft(rest, space)
	}
	var texts []string
	for text != "" && len(texts) <= limit.Documents {
		first, rest, _ := strings.Cut(text, "\n---")
		texts = append(texts, strings.TrimSpace(first))
		text = strings.TrimLeft(rest, space)
	}
	return texts
}

// splitKeepingEnds follows Helm 4. It cuts at every line that starts with three dashes, and keeps the white space at
// the end of a document.
func splitKeepingEnds(text string) []string {
	text = strings.TrimPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), "---")
	var texts []string
	for text != "" && len(texts) <= limit.Documents {
		first, rest, found := strings.Cut(text, "\n---")
		if found {
			first = text[:len(first)+len("\n")]
		}
		first = strings.TrimLeftFunc(first, unicode.IsSpace)
		if first != "" {
			texts = append(texts, first)
		}
		text = rest
	}
	return texts
}
