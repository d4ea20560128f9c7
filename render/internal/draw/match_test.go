package draw

import (
	"encoding/base64"
	"testing"
)

const drawn, other = "DrawnValue1", "OtherValue2"

func recovered(before, after, live string) string {
	return recoveredFrom(Field{before + drawn + after, before + other + after, live})
}

func recoveredFrom(field Field) string {
	part := Part{Draw: &Draw{Value: Value{Text: drawn}}}
	return Recover([]Part{part}, &Ledger{Values: map[string]Value{"": {Text: other}}}, field)[part]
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
		if got := recovered(test.before, test.after, test.live); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

// Whatever the text around it, a live value is found whole or not at all, in plain text as in base64.
func FuzzRecover(f *testing.F) {
	f.Add("a: (", ")\n[b]*", "pass.word")
	f.Add("\xff", "", "x")
	f.Fuzz(func(t *testing.T, before, after, live string) {
		if Finder(drawn)(before+"\x00"+after) || Finder("\n")(live) {
			t.Skip("it holds the draw twice, or a value that no function draws")
		}
		encode := func(value string) string { return base64.StdEncoding.EncodeToString([]byte(before + value + after)) }
		for _, got := range []string{recovered(before, after, before+live+after), recoveredFrom(Field{encode(drawn), encode(other), encode(live)})} {
			if got != "" && got != live {
				t.Errorf("got %q", got)
			}
		}
	})
}
