package mask

import (
	"regexp"
	"strings"
	"sync"
)

// URLs returns text with the password of each URL in it hidden.
func URLs(text string) string { return hideSpans(text, findURLPasswords(text)) }

// findURLPasswords finds the passwords in URLs, including those that are in no Secret, such as that of the cluster's
// proxy.
func findURLPasswords(text string) []span {
	if !strings.Contains(text, "@") {
		return nil
	}
	var spans []span
	start := 0
	for part := range strings.SplitAfterSeq(text, "://") {
		if password, found := passwordIn(part); found && start > 0 {
			spans = append(spans, span{start + password.start, start + password.end})
		}
		start += len(part)
	}
	return spans
}

var (
	// userInfo matches a password up to the last @ before the path.
	userInfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^\s:/@]*):([^\s/"']+)@([^\s/"']*)`) })
	// unescapedUserInfo also allows slashes in the password, which generated base64 passwords often contain.
	unescapedUserInfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^\s:/@\[]*):([^\s"']+)@([^\s/"']*)`) })
	portAndPath       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,5}/`) })
)

// passwordIn finds the password in the part of a URL that follows the scheme.
func passwordIn(address string) (span, bool) {
	match := userInfo().FindStringSubmatch(address)
	if match == nil || !strings.ContainsAny(match[3], ".:") {
		if wider := unescapedUserInfo().FindStringSubmatch(address); wider != nil && !isPathWithAt(wider[1], wider[2], wider[3]) {
			match = wider
		}
	}
	if match == nil || strings.HasPrefix(match[2], "$(") || strings.HasPrefix(match[2], "${") {
		return span{}, false
	}
	start := len(match[1]) + len(":")
	return span{start, start + len(match[2])}, true
}

// isPathWithAt reports whether what looks like user:password@host is rather host:port/path@more.
func isPathWithAt(user, password, host string) bool {
	isHost := strings.Contains(user, ".") || user == "localhost"
	return hasDigest("@"+host) || portAndPath().MatchString(password) && (isHost || strings.Contains(password, "?") || strings.HasSuffix(password, "/"))
}

func hasDigest(reference string) bool { return strings.Contains(reference, "@sha256:") }
