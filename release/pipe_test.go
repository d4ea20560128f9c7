//go:build unix

package release_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/topoform/topoform/release"
	"github.com/topoform/topoform/render"
	"github.com/topoform/topoform/topology"
)

// pipeOf returns what a shell makes of <(echo content).
func pipeOf(t *testing.T, content string) (path string) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	if _, err := writer.WriteString(content); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("/dev/fd/%d", reader.Fd())
}

func TestAPipeReachesEveryRelease(t *testing.T) {
	facts, err := topology.Load("SingleReplica", "")
	if err != nil {
		t.Fatal(err)
	}
	// The second round's pipes have the paths of the first's.
	for _, round := range []string{"first", "second"} {
		t.Run(round, func(t *testing.T) {
			values, setFile := pipeOf(t, "image: "+round+"-image"), pipeOf(t, round+"-text")
			for _, name := range []string{"a", "b", "c"} {
				prepared, err := release.Prepare(t.Context(), release.Spec{
					Name: name, Chart: "builtin:service",
					Values: []release.Layer{{File: values}}, SetFile: []string{"podAnnotations.note=" + setFile},
				})
				if err != nil {
					t.Fatal(err)
				}
				rendered, err := prepared.Render(t.Context(), render.Environment{Facts: facts})
				if err != nil {
					t.Fatal(err)
				}
				var printed strings.Builder
				if err := rendered.Write(&printed, render.PrintOptions{}); err != nil {
					t.Fatal(err)
				}
				for _, want := range []string{round + "-image", round + "-text"} {
					if !strings.Contains(printed.String(), want) {
						t.Errorf("release %s lacks %s", name, want)
					}
				}
			}
		})
	}
}
