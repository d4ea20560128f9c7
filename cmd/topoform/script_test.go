package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

type withCluster struct{ *testing.M }

func (m withCluster) Run() int { return testcluster.Main(m.M) }

func TestMain(m *testing.M) {
	testscript.Main(withCluster{m}, map[string]func(){"topoform": main})
}

// TestScript runs testdata/script. Beside testscript's own commands, a script has:
//
//	exits N PROGRAM ARGS...   run a program, which must exit with status N
//	cluster [own [FLAG...]]   see startCluster
//	kube VERB ARGS...         see kube
//	needhelm MAJOR            set $HELM to that Helm, or skip the script if there is none
func TestScript(t *testing.T) {
	testscript.Run(t, scriptParams("testdata/script", nil))
}

// scriptParams runs the scripts in dir. If given is nil, they use the shared cluster or their own.
func scriptParams(dir string, given *testcluster.Cluster) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Values[scriptKey{}] = &script{t: env.T().(testing.TB), cluster: given}
			env.Setenv("HOME", env.WorkDir+"/.home")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    exits,
			"cluster":  startCluster,
			"kube":     kube,
			"needhelm": needHelm,
		},
	}
}
