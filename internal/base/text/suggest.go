package text

import (
	"fmt"
	"strings"
)

// Suggest says what to write in place of an unknown word: the known one that it most resembles, as
// `did you mean "x"?`, or else all of them.
func Suggest(word string, known []string) string {
	if closest := Closest(word, known); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "use one of " + strings.Join(known, ", ")
}

// Closest returns the known word that could be mistyped as word, or "".
func Closest(word string, known []string) string {
	best, least := "", len(word)/3+2
	for _, candidate := range known {
		if d := distance(strings.ToLower(word), strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions and replacements that turn a into b.
func distance(a, b string) int {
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
