package main

import (
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/topoform/topoform/internal/base/parallel"
)

func TestAPanicIsCaughtAndItsStackIsForDebugging(t *testing.T) {
	t.Cleanup(klog.CaptureState().Restore)
	for _, traceback := range []string{"", "none", "all"} {
		for flag, wantStack := range map[string]bool{"--debug=false": false, "--debug": true} {
			t.Setenv("GOTRACEBACK", traceback)
			klog.SetLogger(logr.Discard())
			var stderr strings.Builder
			root := newRootCommand()
			root.AddCommand(&cobra.Command{Use: "faulty", RunE: func(*cobra.Command, []string) error {
				return parallel.Each([]int{1}, func(int) error { panic("mistake") })
			}})
			root.SetErr(&stderr)
			root.SetArgs([]string{"faulty", flag})
			if err := root.Execute(); err == nil || !strings.HasPrefix(err.Error(), "mistake\nThis is a bug") {
				t.Errorf("GOTRACEBACK=%s: got %v", traceback, err)
			}
			if hasStack := strings.Contains(stderr.String(), "level=DEBUG") && strings.Contains(stderr.String(), "panic_test.go"); hasStack != wantStack {
				t.Errorf("GOTRACEBACK=%s %s logs %q", traceback, flag, stderr.String())
			}
		}
	}
}
