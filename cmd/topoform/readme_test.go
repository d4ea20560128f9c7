package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/testing/screenshot"
	"github.com/topoform/topoform/internal/testing/testcluster"
)

func TestTheReadmesPictureShowsTheRealOutput(t *testing.T) {
	t.Parallel()
	committed, err := os.ReadFile(filepath.Join(checkout, "docs/terminal.svg"))
	if err != nil {
		t.Fatal(err)
	}
	binary, err := exec.LookPath("topoform") // TestMain has put this test binary first in PATH, under that name.
	if err != nil {
		t.Fatal(err)
	}
	fresh, err := screenshot.Take(t.Context(), testcluster.Start(t, testcluster.Options{}), filepath.Dir(binary))
	if err != nil {
		t.Fatal(err)
	}

	// apply writes objects concurrently, so its lines come in any order.
	unorderedLines := func(svg []byte) []string {
		return slices.Sorted(strings.Lines(regexp.MustCompile(` y="\d+"`).ReplaceAllString(string(svg), "")))
	}
	if !slices.Equal(unorderedLines(committed), unorderedLines(fresh)) {
		t.Errorf("docs/terminal.svg is out of date: run make screenshot. It would now be:\n%s", fresh)
	}
}
