package mask_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/internal/testing/testproperty"
)

func TestAFoldedValueIsHidden(t *testing.T) {
	testproperty.Check(t, func(t *rapid.T) {
		// Each of these characters asks for another style of quotes.
		value := rapid.StringMatching(`Q(Q{3,12}[:#'"\t]? {1,2}){12,30}Q`).Draw(t, "value")
		printed, err := yaml.Marshal(map[string]any{"a": map[string]string{"b": value}})
		if err != nil {
			t.Fatal(err)
		}
		masker := mask.New(secretOf("password", value))
		for _, text := range []string{string(printed), strings.ReplaceAll(string(printed), "\n", "\n    ")} {
			if got := masker.Text(text); strings.Contains(got, "Q") {
				t.Fatalf("%s leaves %s", text, got)
			}
		}
	})
}

func TestAPassphraseThatIsFoldedInASecretIsHiddenElsewhere(t *testing.T) {
	phrase := strings.Repeat("correct horse ", 10) + "end"
	printed, err := yaml.Marshal(map[string]string{"password": phrase})
	if err != nil {
		t.Fatal(err)
	}
	masker := mask.New(secretOf("config.yaml", string(printed)))
	for _, text := range []string{phrase, fmt.Sprintf("%q", "other: "+strings.TrimPrefix(string(printed), "password: "))} {
		if got := masker.Text(text); strings.Contains(got, "horse") {
			t.Errorf("%s leaves %s", text, got)
		}
	}
}
