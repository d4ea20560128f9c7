package mask

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash/adler32"
	"strconv"
	"strings"
)

// A checksum of a weak password reveals the password by brute force, so checksums are masked too. Charts usually hash a
// whole rendered template, which cannot be recomputed from the objects, so checksums are also recognized by their form.

// checksumPatterns returns patterns for the common digests of a value.
func checksumPatterns(value string) []pattern {
	data := []byte(value)
	sum5, sum1, sum256, sum512 := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data), sha512.Sum512(data)
	var patterns []pattern
	if adler := strconv.FormatUint(uint64(adler32.Checksum(data)), 10); len(adler) >= 8 {
		patterns = append(patterns, pattern{adler, wholeWord})
	}
	for _, sum := range [][]byte{sum5[:], sum1[:], sum256[:], sum512[:]} {
		patterns = append(patterns, pattern{hex.EncodeToString(sum[:4]), inBase64}) // Charts often truncate digests.
	}
	return patterns
}

// isChecksum reports whether a field's name says that its value is a digest.
func isChecksum(key, value string) bool {
	if len(value) < minDistinctiveLength || len(key) < len("sha") {
		return false
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r > 0x7f || !isBase64(byte(r)) && r != '=' }) {
		return false
	}
	key = strings.ToLower(key)
	if strings.Contains(key, "checksum") {
		return strings.ContainsAny(value, "0123456789") || allHex(value)
	}
	return allHex(value) && (strings.Contains(key, "hash") || strings.Contains(key, "sha1") ||
		strings.Contains(key, "sha2") || strings.Contains(key, "secret"))
}

// findDigests finds SHA-256 and SHA-512 sums, even if they were truncated to fit a label. It skips image digests.
func findDigests(text string) []span {
	const shortest = 62
	var spans []span
	for start := 0; start+shortest <= len(text); start++ {
		end := start
		for end < len(text) && isHex(text[end]) {
			end++
		}
		if end-start >= shortest && !strings.HasSuffix(text[:start], "sha256:") {
			spans = append(spans, span{start, end})
		}
		start = end
	}
	return spans
}

func allHex(text string) bool {
	return strings.Trim(text, "0123456789abcdef") == ""
}

func isHex(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'f'
}
