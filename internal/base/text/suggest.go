package text

import (
	"fmt"
	"strings"
)

// Suggest returns a hint for an unknown word: `did you mean "x"?` if a known word is similar, or else the list of known
// words.
func Suggest(word string, known []string) string {
	if closest := Closest(word, known); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "use one of " + strings.Join(known, ", ")
}

// Closest returns the known word of which word is most likely a misspelling, or "".
func Closest(word string, known []string) string {
	best, least := "", len(word)/3+2
	for _, candidate := range known {
		if d := editDistance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance returns the Levenshtein distance between a and b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
