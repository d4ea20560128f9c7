package text

import "fmt"

// Count returns a number with a noun whose plural ends in s, as in "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
