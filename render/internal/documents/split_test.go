package documents

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/releaseutil"

	"github.com/topoform/topoform/render/internal/helm"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"a\n---\nb", "---\n---\n---\na", "a\n--- \n\n---b\n\v\n---\n\u00a0\n---", " ---a", "a\n\n------\nb \n"} {
		f.Add(seed)
	}
	separator := regexp.MustCompile(`(?m)^---`)
	f.Fuzz(func(t *testing.T, text string) {
		got := map[string]string{}
		for i, document := range split(text, helm.V3) {
			got[fmt.Sprint("manifest-", i)] = document
		}
		if diff := cmp.Diff(releaseutil.SplitManifests(text), got); diff != "" {
			t.Error(diff)
		}

		var want []string
		for _, document := range separator.Split(strings.TrimLeftFunc(text, unicode.IsSpace), -1) {
			if strings.TrimSpace(document) != "" {
				want = append(want, strings.TrimLeftFunc(document, unicode.IsSpace))
			}
		}
		if diff := cmp.Diff(want, split(text, helm.V4)); diff != "" {
			t.Error(diff)
		}
	})
}
