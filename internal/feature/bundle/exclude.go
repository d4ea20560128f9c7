package bundle

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gobwas/glob"
)

// excludeUnrelatedFiles deletes from files what Helm's loader reads from a chart's directory but should not be
// published: hidden files, such as those in .git, and private keys. Such a file stays if a template or values.yaml
// quotes its path. A hidden file also stays if a template's Glob pattern matches it. The result lists the private keys
// that were excluded.
func excludeUnrelatedFiles(files map[string]file) (keys []string, _ error) {
	var excluded []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		chart, inChart := innermostChart(files, name)
		// Keep .helmignore. Without it, the unpacked chart would include other bundled files from its directory.
		if chart == "" || inChart == ".helmignore" {
			continue
		}
		isHidden, isKey := strings.Contains("/"+inChart, "/."), privateKeyPattern().Match(files[name].data)
		if !isHidden && !isKey {
			continue
		}
		switch isQuoted, isGlobbed := findReferences(files, chart, inChart); {
		case isQuoted, isGlobbed && !isKey:
		case isGlobbed: // Excluding the key would change the render, and publishing it cannot be undone.
			return nil, fmt.Errorf("%s is a private key that a template reads with Glob; list it in .helmignore, "+
				"or to publish it, write %q in a template or in values.yaml", name, inChart)
		case isHidden:
			excluded = append(excluded, name)
		default:
			excluded = append(excluded, name)
			keys = append(keys, name)
		}
	}
	for _, name := range excluded {
		delete(files, name)
	}
	return keys, nil
}

// privateKeyPattern matches a key file as age, cosign, OpenSSL and SSH write it. It does not match a file that only
// contains an example key further down.
var privateKeyPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A(?:\s|#.*\n)*(?:AGE-SECRET-KEY-|-----BEGIN [A-Z ]*PRIVATE KEY)`)
})

func innermostChart(files map[string]file, name string) (chart, inChart string) {
	for dir := filepath.Dir(name); ; dir = filepath.Dir(dir) {
		if _, isChart := files[filepath.Join(dir, "Chart.yaml")]; isChart {
			inChart, _ = filepath.Rel(dir, name) // It is below dir.
			return dir, filepath.ToSlash(inChart)
		}
		if dir == filepath.Dir(dir) || filepath.Base(dir) == ".." {
			return "", ""
		}
	}
}

var globCallPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.Glob\s+"([^"]+)"`) })

// findReferences reports whether a chart's templates or values.yaml quote the path of one of its files, and whether a
// Glob pattern in them matches it.
func findReferences(files map[string]file, chart, inChart string) (isQuoted, isGlobbed bool) {
	if strings.Contains("/"+inChart, "/.git/") {
		return false, false
	}
	templates := filepath.Join(chart, "templates") + string(filepath.Separator)
	for name, content := range files {
		if !strings.HasPrefix(name, templates) && name != filepath.Join(chart, "values.yaml") {
			continue
		}
		isQuoted = isQuoted || bytes.Contains(content.data, []byte(`"`+inChart+`"`))
		for _, call := range globCallPattern().FindAllSubmatch(content.data, -1) {
			pattern, err := glob.Compile(string(call[1]), '/')
			isGlobbed = isGlobbed || err == nil && pattern.Match(inChart)
		}
	}
	return isQuoted, isGlobbed
}
