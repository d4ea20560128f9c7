package generated

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

const generatedText = "DrawnValue1"

func readBack(before, after, live string) string {
	return readFrom(before, after, before+generatedText+after, live)
}

func readFrom(before, after, rendered, live string) string {
	text := before + generatedText + after
	if !slices.Contains(base64Layers(rendered), text) {
		return ""
	}
	return readLiveValues([]span{{text: generatedText, start: len(before)}}, text, rendered, live)[variant{}]
}

func TestRecover(t *testing.T) {
	for _, test := range []struct{ name, before, after, live, want string }{
		{"alone", "", "", "live", "live"},
		{"in a URL", "db://u:", "@host", "db://u:a@b@host", "a@b"},
		{"on a line of a changed file", "a=1\nkey=", "\nb=1", "a=2\nkey=live\nb=2", "live"},
		{"in a changed line", "db://u:", "@new", "db://u:Live:Value1@old", "Live:Value1"},
		{"in a changed line, of another length", "db://u:", "@new", "db://u:a@b@old", ""},
		{"on one of two like lines", "[a]\nkey=", "\n[b]\nkey=x", "[b]\nkey=x\n[a]\nkey=live", ""},
		{"with nothing around it to go by", "", "\nb", "live\nc", ""},
		{"binary", "", "", "\xff", ""},
	} {
		if got := readBack(test.before, test.after, test.live); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

// Whatever the text around it, a live value is found whole or not at all, in plain text as in base64.
func FuzzRecover(f *testing.F) {
	f.Add("a: (", ")\n[b]*", "pass.word")
	f.Add("\xff", "", "x")
	f.Fuzz(func(t *testing.T, before, after, live string) {
		if containsValue(before+"\x00"+after, generatedText) || strings.Contains(live, "\n") {
			t.Skip("it holds the value twice, or a value that no function generates")
		}
		encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(before + value + after)) }
		for _, got := range []string{readBack(before, after, before+live+after), readFrom(before, after, encode(generatedText), encode(live))} {
			if got != "" && got != live {
				t.Errorf("got %q", got)
			}
		}
	})
}
