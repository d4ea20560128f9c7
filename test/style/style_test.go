// Package style_test holds the rules of style for which golangci-lint has no linter.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// hiddenStatements returns the lines where the header of an if or a switch does more than declare variables. A reader
// takes the assignment in "if done = true; err != nil" for conditional, though it always runs.
func hiddenStatements(t *testing.T, path string, source []byte) []int {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for node := range ast.Preorder(file) {
		var header ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			header = node.Init
		case *ast.SwitchStmt:
			header = node.Init
		case *ast.TypeSwitchStmt:
			header = node.Init
		}
		assignment, isAssignment := header.(*ast.AssignStmt)
		if header != nil && (!isAssignment || assignment.Tok != token.DEFINE) {
			lines = append(lines, positions.Position(header.Pos()).Line)
		}
	}
	return lines
}

func TestFindsHiddenStatements(t *testing.T) {
	const source = `package p
func f() {
	if err := g(); err != nil {}
	if err = g(); err != nil {}
	if g(); done {}
	switch n++; {}
}`
	if got, want := hiddenStatements(t, "p.go", []byte(source)), []int{4, 5, 6}; !slices.Equal(got, want) {
		t.Errorf("got lines %v, want %v", got, want)
	}
}

func TestHeadersOnlyDeclare(t *testing.T) {
	module, checked := os.DirFS("../.."), 0
	err := fs.WalkDir(module, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// A directory with a .git of its own is someone else's clone, such as the one that examples/olm asks for.
		if _, err := fs.Stat(module, path+"/.git"); err == nil && path != "." {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" || strings.Contains(path, "/testdata/") {
			return nil
		}
		source, err := fs.ReadFile(module, path)
		if err != nil {
			return err
		}
		for _, line := range hiddenStatements(t, path, source) {
			t.Errorf("%s:%d: put the statement on a line of its own", path, line)
		}
		checked++
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}
