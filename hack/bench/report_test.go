package main

import (
	"encoding/xml"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPublishReplacesOnlyTheFigures(t *testing.T) {
	method, err := os.ReadFile("../../" + page)
	if err != nil {
		t.Fatal(err)
	}
	const earlierFigure = "| A figure of an earlier run |"
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("docs", 0o700), os.WriteFile(page, append(method, earlierFigure...), 0o600)); err != nil {
		t.Fatal(err)
	}

	took := func(seconds, mebibytes int64) sample {
		return sample{wall: time.Duration(seconds) * time.Second, memory: mebibytes << 20}
	}
	var r report
	r.addComparisons("apply & wait", 5, []comparison{
		{"small", [3]sample{took(1, 30), took(2, 60), took(9, 40)}},
		{"large", [3]sample{took(1, 30), took(9, 60), took(8, 90)}},
	})
	if err := r.publish(); err != nil {
		t.Fatal(err)
	}

	written, _ := os.ReadFile(page)
	for want, count := range map[string]int{
		"## Method": 1, marker: 1, earlierFigure: 0,
		"| apply & wait | 4.00x | at least 5x | **no** |": 1,
		"(small) | 0.75x | at most 1x | yes |":            1,
	} {
		if got := strings.Count(string(written), want); got != count {
			t.Errorf("the page has %q %d times, want %d", want, got, count)
		}
	}
	drawn, _ := os.ReadFile(picture)
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(drawn, &svg); err != nil || !slices.Contains(svg.Texts, "4.0x") {
		t.Errorf("the chart has %q: %v", svg.Texts, err)
	}
}
