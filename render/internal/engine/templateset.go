package engine

import (
	"maps"
	"text/template"
)

// templateSet holds the templates and the functions that a run can call. Both are added only when they are needed:
// a function when a template that uses it is added, and a file that defines no named template when it is first called.
// That lets the first files of a chart run while the others are still being parsed.
type templateSet struct {
	run       *run
	templates *template.Template
	// functions holds the names of the functions that have been added.
	functions map[string]bool
	// pending holds the files that have not been added yet, by their paths.
	pending map[string]*file
}

func newTemplateSet(r *run) *templateSet {
	return &templateSet{
		run:       r,
		templates: template.New("").Option(r.dialect.missingKey()).Funcs(r.hooks()),
		functions: map[string]bool{},
		pending:   map[string]*file{},
	}
}

func (s *templateSet) clone() *templateSet {
	return &templateSet{
		run:       s.run,
		templates: template.Must(s.templates.Clone()).Option(s.run.dialect.missingKey()),
		functions: maps.Clone(s.functions),
		pending:   maps.Clone(s.pending),
	}
}

// addFiles makes a chart's files callable. Where two define a template of the same name, the later file wins.
func (s *templateSet) addFiles(files []*file) {
	var added []*parsedText
	for _, f := range files {
		if !s.run.parser.mayDefine(f) {
			s.pending[f.path] = f
		} else if trees := s.addFile(f); trees != nil {
			added = append(added, trees)
		}
	}
	for _, trees := range added {
		s.addDependencies(trees)
	}
}

// addFile returns nil for a file that does not parse. renderFiles reports that error.
func (s *templateSet) addFile(f *file) *parsedText {
	trees, err := s.run.parser.parseFile(f, s.run.dialect)
	if err != nil {
		return nil
	}
	for _, name := range s.addTrees(f.path, trees) {
		s.run.definedIn[name] = f.path
	}
	return trees
}

// addTrees adds the top level of a text under the given path, and its named templates. It returns the names that have
// taken effect, since an empty template does not replace another.
func (s *templateSet) addTrees(path string, trees *parsedText) []string {
	var added []string
	for name, tree := range trees.all(path) {
		s.addPending(name)                           // A template may be named like an earlier file, which it then replaces.
		t, _ := s.templates.AddParseTree(name, tree) // It never fails.
		if s.templates.Lookup(name) == t {
			added = append(added, name)
		}
	}
	return added
}

// addDependencies adds the functions that a text calls, and the files that its template actions name.
func (s *templateSet) addDependencies(trees *parsedText) {
	for _, name := range trees.functions {
		if s.functions[name] {
			continue
		}
		s.functions[name] = true
		if function := s.run.function(name); function != nil {
			s.templates.Funcs(template.FuncMap{name: function})
		}
	}
	for _, name := range trees.callees {
		s.addPending(name)
	}
}

func (s *templateSet) addPending(path string) {
	f := s.pending[path]
	if f == nil {
		return
	}
	delete(s.pending, path)
	if trees := s.addFile(f); trees != nil {
		s.addDependencies(trees)
	}
}

// lookup returns nil if no template has that name.
func (s *templateSet) lookup(name string) *template.Template {
	s.addPending(name)
	return s.templates.Lookup(name)
}
