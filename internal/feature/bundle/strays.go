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

// dropStrays takes out what lies in a chart's folder without being part of the chart, though Helm's loader reads it:
// hidden files such as those of .git, and private keys. One stays if a template or the chart's values quote its
// path, and a hidden one also if a template's Glob takes it in. It returns the keys that it has dropped.
func dropStrays(files map[string]file) (keys []string, _ error) {
	var strays []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		chart, inChart := innermostChart(files, name)
		// Without its .helmignore, a chart would take in what else the bundle has in its folder.
		if chart == "" || inChart == ".helmignore" {
			continue
		}
		isHidden, isKey := strings.Contains("/"+inChart, "/."), privateKey().Match(files[name].data)
		if !isHidden && !isKey {
			continue
		}
		switch isQuoted, isGlobbed := mentions(files, chart, inChart); {
		case isQuoted, isGlobbed && !isKey:
		case isGlobbed: // To leave it out would change the render, and to publish it cannot be undone.
			return nil, fmt.Errorf("%s is a private key that a template reads with Glob; list it in .helmignore, "+
				"or to publish it, write %q in a template or in values.yaml", name, inChart)
		case isHidden:
			strays = append(strays, name)
		default:
			strays, keys = append(strays, name), append(keys, name)
		}
	}
	for _, name := range strays {
		delete(files, name)
	}
	return keys, nil
}

// privateKey matches a file that is one, as age, cosign, OpenSSL and SSH write them, but not one that shows an example.
var privateKey = sync.OnceValue(func() *regexp.Regexp {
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

var globCall = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.Glob\s+"([^"]+)"`) })

// mentions tells how a chart's templates and values name one of its files.
func mentions(files map[string]file, chart, inChart string) (isQuoted, isGlobbed bool) {
	if strings.Contains("/"+inChart, "/.git/") {
		return false, false
	}
	templates := filepath.Join(chart, "templates") + string(filepath.Separator)
	for name, content := range files {
		if !strings.HasPrefix(name, templates) && name != filepath.Join(chart, "values.yaml") {
			continue
		}
		isQuoted = isQuoted || bytes.Contains(content.data, []byte(`"`+inChart+`"`))
		for _, call := range globCall().FindAllSubmatch(content.data, -1) {
			pattern, err := glob.Compile(string(call[1]), '/')
			isGlobbed = isGlobbed || err == nil && pattern.Match(inChart)
		}
	}
	return isQuoted, isGlobbed
}
