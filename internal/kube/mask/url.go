package mask

import (
	"regexp"
	"strings"
	"sync"
)

// URLs returns text with the password of each URL in it hidden.
func URLs(text string) string { return hide(text, urlPasswords(text)) }

// urlPasswords finds passwords that no Secret holds, such as that of the cluster's proxy.
func urlPasswords(text string) []span {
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
	// userInfo takes a password up to the last @ before the path.
	userInfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^\s:/@]*):([^\s/"']+)@([^\s/"']*)`) })
	// unescapedUserInfo also takes slashes, which a password from a base64 generator often has.
	unescapedUserInfo = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^\s:/@\[]*):([^\s"']+)@([^\s/"']*)`) })
	portAndPath       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,5}/`) })
)

// passwordIn takes what follows the scheme of a URL.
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
