package release

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"sort"
	"strings"
	"testing"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"github.com/topoform/topoform/apply"
	"github.com/topoform/topoform/manifest"
)

const manyConfigMaps = `{{ range until (int .Values.count) }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c-{{ . }} }}
{{ end }}`

func TestReleaseWhoseRecordWouldNotFitIsRefusedBeforeAnyWrite(t *testing.T) {
	f := newFixture(t, manyConfigMaps)
	var err error
	writes := f.writes(func() { _, err = f.try("count=26000") })
	f.wantError(err, "26000 objects", "split the release")
	equal(f, "writes", len(writes), 0)
}

// largestThatPasses returns the intent with the most entries like this one that checkFits lets through, to within 100.
func largestThatPasses(like apply.Entry) record {
	intent := func(hundreds int) record {
		inventory := make(apply.Inventory, 100*hundreds)
		for i := range inventory {
			inventory[i] = like
			inventory[i].Name = fmt.Sprint("c-", i)
		}
		return record{Format: recordFormat, Inventory: inventory}
	}
	return intent(sort.Search(256, func(hundreds int) bool { return checkRecordSize(intent(hundreds+1)) != nil }))
}

func TestRecordThatPassesTheCheckFitsAtItsLargest(t *testing.T) {
	t.Parallel()
	random := func(bytes int) string {
		value := make([]byte, bytes)
		_, _ = rand.Read(value)
		return hex.EncodeToString(value)
	}
	for _, like := range []apply.Entry{
		{ID: manifest.ID{Kind: "ConfigMap"}, Role: apply.Inherited},
		{ID: manifest.ID{Group: "batch", Kind: "Job"}},
	} {
		outcome := largestThatPasses(like)
		t.Logf("%d of kind %s fit", len(outcome.Inventory), like.Kind)
		if len(outcome.Inventory) < 10000 {
			t.Errorf("only %d of kind %s pass", len(outcome.Inventory), like.Kind)
		}
		for i := range outcome.Inventory {
			entry := &outcome.Inventory[i]
			entry.Role, entry.UID, entry.Hash, entry.Fields = apply.Applied, types.UID(uuid.NewString()), random(10), random(10)
			if like.Kind == "Job" {
				entry.Run, entry.Order, entry.Generation = random(10), random(10), 1
			}
		}
		for number := range 10 {
			outcome.Revisions = append(outcome.Revisions, Revision{Number: number, Digest: random(10), Note: random(1000)})
		}
		outcome.Inventory = outcome.Inventory.AsRestored()
		if _, err := outcome.encode(); err != nil {
			t.Errorf("kind %s: %v", like.Kind, err)
		}
	}
}

func TestLargestReleaseThatPassesTheCheckInstalls(t *testing.T) {
	if os.Getenv("TOPOFORM_SLOW") == "" {
		t.Skip("set TOPOFORM_SLOW=1 to run it")
	}
	f := newFixture(t, manyConfigMaps)
	for count := len(largestThatPasses(apply.Entry{ID: manifest.ID{Kind: "ConfigMap"}}).Inventory); ; count -= 100 {
		set := fmt.Sprint("count=", count)
		_, err := f.try(set)
		if errors.As(err, new(*RefusedError)) && strings.Contains(err.Error(), "split the release") {
			continue
		}
		f.must(err)
		saved, err := readRecord(t.Context(), f.runner.store(f.spec.Namespace, f.spec.Name))
		f.must(err)
		t.Logf("%d objects take %d bytes", len(saved.Inventory), len(saved.Data()))
		f.wantHistory("1 install deployed")
		f.quiet(set)
		return
	}
}
