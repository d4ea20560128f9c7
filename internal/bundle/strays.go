package bundle

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// dropStrays takes out what lies in a chart's folder without being part of the chart, though Helm's loader reads it:
// hidden files such as those of .git, and private keys. One stays if a template or the chart's values quote its
// path. It returns the keys that it has dropped.
func dropStrays(files map[string]file) (keys []string) {
	var strays []string
	for name, content := range files {
		chart, inChart := innermostChart(files, name)
		if chart == "" {
			continue
		}
		isHidden, isKey := strings.Contains("/"+inChart, "/."), privateKey().Match(content.data)
		if !isHidden && !isKey || isQuoted(files, chart, inChart) {
			continue
		}
		strays = append(strays, name)
		if !isHidden {
			keys = append(keys, name)
		}
	}
	for _, name := range strays {
		delete(files, name)
	}
	slices.Sort(keys)
	return keys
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

func isQuoted(files map[string]file, chart, inChart string) bool {
	if strings.Contains("/"+inChart, "/.git/") {
		return false
	}
	templates := filepath.Join(chart, "templates") + string(filepath.Separator)
	for name, content := range files {
		canName := strings.HasPrefix(name, templates) || name == filepath.Join(chart, "values.yaml")
		if canName && bytes.Contains(content.data, []byte(`"`+inChart+`"`)) {
			return true
		}
	}
	return false
}
