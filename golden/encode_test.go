package golden

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/internal/testing/testproperty"
	"github.com/topoform/topoform/manifest"
)

// A value that came back changed would be a difference that no update could clear.
func TestWhatIsWrittenReadsBackTheSame(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`(---|[ \t\n\r#:a|>'"\x{85}\x{2028}\x{feff}]){0,8}`),
		rapid.SampledFrom([]string{"yes", "n", "Off", "~", "null", "1e3", "0o7", "010", "1_000", "1:30", "2001-01-01", "<<", "=", ".inf", "0b1"}))
	testproperty.Check(t, func(t *rapid.T) {
		value := text.Draw(t, "value")
		written := []*manifest.Object{manifest.New(map[string]any{"apiVersion": "v1", "kind": "K", "spec": map[string]any{
			text.Draw(t, "key"): value, "list": []any{value, map[string]any{"in": []any{value}}, rapid.Int64().Draw(t, "int"), 0.5, nil},
		}})}
		data, err := new(encoder).encode(written, nil)
		read, readErr := new(decoder).decode(data)
		if entries := diff.Objects(written, read, nil); len(entries) > 0 || err != nil || readErr != nil {
			t.Fatalf("%+v, %v, %v from\n%s", entries, err, readErr, data)
		}
	})
}
