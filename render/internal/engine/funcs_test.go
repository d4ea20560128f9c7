package engine

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/sprig/v3"
	"github.com/google/go-cmp/cmp"

	"github.com/topoform/topoform/render/internal/helm"
)

func TestFunctionsAreNamedAsInHelm(t *testing.T) {
	for version, module := range map[helm.Version]string{helm.V3: "helm.sh/helm/v3", helm.V4: "helm.sh/helm/v4@" + helm4Version} {
		t.Run(module, func(t *testing.T) {
			want := helmsFunctions(t, moduleDirectory(t, module))
			diff := cmp.Diff(want, slices.Sorted(maps.Keys(functionNames[dialect{helm: version}]())))
			if diff != "" {
				t.Errorf("(-helm +ours):\n%s", diff)
			}
		})
	}
}

// moduleDirectory fetches a module only in CI. Elsewhere it is there if Go has built that Helm.
func moduleDirectory(t *testing.T, module string) string {
	download, inCI := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module), os.Getenv("CI") != ""
	if strings.Contains(module, "@") {
		download.Dir = t.TempDir() // Away from go.sum.
	}
	if !inCI {
		download.Env = append(download.Environ(), "GOPROXY=off")
	}
	printed, err := download.Output()
	if err != nil && !inCI {
		t.Skipf("%s is not in the module cache", module)
	}
	var found struct{ Dir string }
	if err == nil {
		err = json.Unmarshal(printed, &found)
	}
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return found.Dir
}

// helmsFunctions reads from Helm's source what it adds to Sprig and takes from it, since it exports no list.
func helmsFunctions(t *testing.T, dir string) []string {
	source, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, "pkg", "engine", "funcs.go"), nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	names := setOf("and call eq ge gt html index js le len lt ne not or print printf println slice urlquery")
	for name := range sprig.TxtFuncMap() {
		names[name] = true
	}
	literal := func(expression ast.Expr) string { return strings.Trim(expression.(*ast.BasicLit).Value, `"`) }
	for node := range ast.Preorder(source) {
		switch node := node.(type) {
		case *ast.KeyValueExpr:
			names[literal(node.Key)] = true
		case *ast.CallExpr:
			called, isName := node.Fun.(*ast.Ident)
			if isName && called.Name == "delete" {
				delete(names, literal(node.Args[1]))
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}
