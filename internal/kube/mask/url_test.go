package mask_test

import (
	"cmp"
	"testing"

	"github.com/topoform/topoform/internal/kube/mask"
)

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:ab/cd+ef=@db/shop":      "postgres://app:***@db/shop",
		"redis://:/abcdef@cache:6379":           "redis://:***@cache:6379",
		"https://me:12/ab@charts.example":       "https://me:***@charts.example",
		"https://me:p@ss/word@charts.example":   "https://me:***@charts.example",
		"https://me:word@git.example/repo@main": "https://me:***@git.example/repo@main",
		"http://a:80,http://me:a/b@proxy":       "http://a:80,http://me:***@proxy",

		"oci://registry:5000/app@sha256:0a0a":   "",
		"https://cdn.example:8443/gh/repo@main": "",
		"https://cdn.example/gh/a:b@main":       "",
		"http://web:8080/users/@me":             "",
		"http://web:8080/?to=me@example.com":    "",
		"http://[::1]:8080/a@b":                 "",
		"http://web:$(PORT)/a@b":                "",
		"mailto:me@example.com":                 "",
	} {
		if got := mask.URLs(text); got != cmp.Or(want, text) {
			t.Errorf("URLs(%q) = %q, want %q", text, got, cmp.Or(want, text))
		}
	}
}
