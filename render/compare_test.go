package render

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/topoform/topoform/manifest"
)

// underBothHelms runs a subtest for each Helm.
func underBothHelms(t *testing.T, test func(t *testing.T, helm Helm)) {
	t.Helper()
	for _, helm := range []Helm{Helm3, Helm4} {
		t.Run(fmt.Sprint("helm", helm), func(t *testing.T) { test(t, helm) })
	}
}

// wantAsInHelm checks that topoform prints every byte that Helm does. If wantErr is set, both have to fail
// instead, and topoform with that in its error.
func wantAsInHelm(t *testing.T, c command, wantErr string) {
	t.Helper()
	want, helmErr := c.helms(t)
	if (helmErr != nil) != (wantErr != "") {
		t.Fatalf("Helm's error is %v, but the case is meant to give %q", helmErr, wantErr)
	}
	out, err := c.ours(t)
	if wantErr != "" {
		wantError(t, err, wantErr)
		return
	}
	must(t, err)
	got := printed(t, out)
	compareObjects(t, out, got)
	compareLines(t, strings.Split(want, "\n"), strings.Split(got, "\n"))
}

func compareLines(t *testing.T, want, got []string) {
	t.Helper()
	if !slices.Equal(want, got) {
		t.Errorf("differs from Helm (-helm +ours):\n%s", gocmp.Diff(want, got))
	}
}

// tally counts the comparisons of charts that others wrote, which may fail or draw at random.
type tally struct{ identical, random, refused, lines, randomLines int }

func (n *tally) rendered() int { return n.identical + n.random }

func (n *tally) String() string {
	return fmt.Sprintf("%d identical, %d identical but for random lines (%d of all %d lines), %d refused by both",
		n.identical, n.random, n.randomLines, n.lines, n.refused)
}

// compare leaves out the lines that differ between Helm's own renders.
func (n *tally) compare(t *testing.T, c command) {
	t.Helper()
	text, helmErr := c.helms(t)
	out, err := c.ours(t)
	if (err == nil) != (helmErr == nil) {
		t.Fatalf("got error %v, and Helm %v", err, helmErr)
	}
	if err != nil {
		t.Logf("refused with %v, and by Helm with %v", err, helmErr)
		n.refused++
		return
	}
	ours := printed(t, out)
	compareObjects(t, out, ours)
	got, want, random := strings.Split(ours, "\n"), strings.Split(text, "\n"), 0
	// Two renders can agree by chance, as on the order of a few keys.
	const renders = 10
	for try := 0; try < renders && !slices.Equal(got, want); try++ {
		text, err = c.helms(t)
		must(t, err)
		again := strings.Split(text, "\n")
		for i := range min(len(got), len(want), len(again)) {
			if want[i] != again[i] && want[i] != got[i] {
				got[i] = want[i]
				random++
			}
		}
	}
	compareLines(t, want, got)
	n.lines, n.randomLines = n.lines+len(want), n.randomLines+random
	switch {
	case t.Failed():
	case random > 0:
		t.Logf("%d of %d lines are random", random, len(want))
		n.random++
	default:
		n.identical++
	}
}

// compareObjects checks that the objects are those that Helm would read from the printed text.
func compareObjects(t *testing.T, out *Output, text string) {
	t.Helper()
	objects, err := out.Objects()
	if err != nil {
		return // Some of Helm's test charts render documents that are no objects.
	}
	var got, want []map[string]any
	for _, object := range objects {
		got = append(got, object.Object)
	}
	for stream := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := stream.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var content map[string]any
		must(t, cmp.Or(err, yaml.Unmarshal(document, &content)))
		items, err := manifest.Unwrap("", content)
		must(t, err)
		for _, object := range items {
			want = append(want, object.Object)
		}
	}
	if !reflect.DeepEqual(want, got) {
		t.Errorf("the objects are not those printed (-printed +ours):\n%s", gocmp.Diff(want, got))
	}
}
