package diff

import (
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/topoform/topoform/internal/kube/mask"
)

// hideReplaced masks the old text at the positions where the new text has a secret. The old text there is probably the
// secret's previous value, which the masker does not know if the Secret was rotated first. Both texts are already
// masked.
func hideReplaced(before, after string) string {
	old, updated := strings.Split(before, "\n"), strings.Split(after, "\n")
	masks := func(lines ...string) int { return strings.Count(strings.Join(lines, "\n"), mask.Hidden) }
	for _, op := range difflib.NewMatcher(old, updated).GetOpCodes() {
		from, to := old[op.I1:op.I2], updated[op.J1:op.J2]
		if masks(from...) >= masks(to...) {
			continue
		}
		for i, line := range from {
			if len(from) != len(to) {
				from[i] = mask.Hidden
			} else if masks(line) < masks(to[i]) {
				from[i] = hideLike(line, to[i])
			}
		}
	}
	return strings.Join(old, "\n")
}

// hideLike masks a line, except for the start and the end that it shares with a masked line.
func hideLike(line, masked string) string {
	start := masked[:strings.Index(masked, mask.Hidden)]
	end := masked[strings.LastIndex(masked, mask.Hidden)+len(mask.Hidden):]
	rest, found := strings.CutPrefix(line, start)
	if !found {
		start = ""
	}
	if !strings.HasSuffix(rest, end) {
		end = ""
	}
	return start + mask.Hidden + end
}
