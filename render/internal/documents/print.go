package documents

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// PrintOptions correspond to the flags of `helm template`.
type PrintOptions struct {
	IncludeCRDs, NoHooks, SkipTests bool
	// ShowOnly holds patterns of template paths within the chart, such as templates/*.yaml.
	ShowOnly []string
}

const sourceComment = "# Source: "

func (d *document) String() string {
	return "---\n" + sourceComment + d.source + "\n" + d.text + "\n"
}

// selectForPrinting returns the documents that the options select, in the three groups in which Helm prints them.
func (s *Set) selectForPrinting(options PrintOptions) (crds, resources, hooks []*document) {
	if options.IncludeCRDs {
		for _, file := range s.CRDs {
			crds = append(crds, &document{source: filepath.ToSlash(file.Filename), text: string(file.File.Data)})
		}
	}
	for _, d := range s.documents {
		if !d.isHook() {
			resources = append(resources, d)
		} else if !options.NoHooks && (!options.SkipTests || !d.isTest()) {
			hooks = append(hooks, d)
		}
	}
	return crds, resources, hooks
}

// Write prints the manifests as `helm template` does.
func (s *Set) Write(w io.Writer, options PrintOptions) error {
	if len(options.ShowOnly) > 0 {
		return s.showOnly(w, options)
	}
	crds, resources, hooks := s.selectForPrinting(options)
	buffered := bufio.NewWriterSize(w, 64<<10)
	var parts []string
	for _, d := range crds {
		parts = append(parts, d.String())
	}
	if s.postRendered == nil {
		for _, d := range resources {
			parts = append(parts, d.String())
		}
	} else {
		parts = append(parts, *s.postRendered)
	}
	// Helm trims the text before the hooks, and ends it with one newline even if it is empty.
	if len(parts) == 0 {
		parts = []string{""}
	}
	parts[len(parts)-1] = strings.TrimSpace(parts[len(parts)-1]) + "\n"
	for _, d := range hooks {
		parts = append(parts, d.String())
	}
	for _, part := range parts {
		if _, err := buffered.WriteString(part); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// showOnly selects from the printed text, as Helm does, so that it also works on a post-renderer's output.
func (s *Set) showOnly(w io.Writer, options PrintOptions) error {
	patterns := options.ShowOnly
	options.ShowOnly = nil
	var all, shown strings.Builder
	if err := s.Write(&all, options); err != nil {
		return err
	}
	texts := split(all.String(), s.Helm)
	for _, pattern := range patterns {
		before := shown.Len()
		for _, text := range texts {
			_, inChart, _ := strings.Cut(sourceFromComment(text), "/")
			if matched, _ := path.Match(filepath.ToSlash(pattern), inChart); matched {
				shown.WriteString("---\n" + text + "\n")
			}
		}
		if shown.Len() == before {
			return fmt.Errorf("no template that matches %s renders anything; give a path such as templates/service.yaml", pattern)
		}
	}
	_, err := io.WriteString(w, shown.String())
	return err
}

// sourceFromComment returns the template that a printed document names in its "# Source:" comment, or "".
func sourceFromComment(text string) string {
	_, rest, _ := strings.Cut(text, sourceComment)
	source, _, _ := strings.Cut(rest, "\n")
	return source
}

// WriteDir writes each template's documents to a file with the template's path under dir, and lists the files on w, as
// `helm template --output-dir` does. Like Helm, it ignores ShowOnly.
func (s *Set) WriteDir(w io.Writer, dir string, options PrintOptions) error {
	crds, resources, hooks := s.selectForPrinting(options)
	files := map[string][]byte{}
	var report strings.Builder
	for _, group := range [][]*document{crds, resources, hooks} {
		for _, d := range group {
			if !filepath.IsLocal(d.source) {
				return fmt.Errorf("cannot write %q: it is not a path inside %s", d.source, dir)
			}
			files[d.source] = append(files[d.source], d.String()...)
			report.WriteString("wrote " + dir + string(filepath.Separator) + d.source + "\n")
		}
	}
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
			return err
		}
		// The files can hold Secrets.
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintln(w, report.String())
	return err
}
