package golden

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/topoform/topoform/internal/inspect/diff"
	"github.com/topoform/topoform/manifest"
	"github.com/topoform/topoform/release"
)

// mergeEffects lists each effect once, with all the cases that have it.
func mergeEffects(results []result) []Effect {
	type releaseEffect struct {
		release string
		effect  release.Effect
	}
	var merged []Effect
	indexOf := map[releaseEffect]int{}
	for _, res := range results {
		for _, effect := range res.effects {
			key := releaseEffect{res.file.directory, effect}
			if _, known := indexOf[key]; !known {
				indexOf[key] = len(merged)
				merged = append(merged, Effect{Effect: effect, Release: key.release})
			}
			i := indexOf[key]
			merged[i].Cases = append(merged[i].Cases, res.file.caseName)
		}
	}
	slices.SortStableFunc(merged, func(a, b Effect) int { return a.Compare(b.Effect) })
	return merged
}

// mergeDifferences lists each difference once. It first finds the cases in which each field has changed, and then joins
// the fields of an object that have changed in the same cases.
func mergeDifferences(results []result) []Difference {
	type releaseObject struct {
		release string
		object  manifest.ID
	}
	byObject := map[releaseObject][]Difference{}
	for _, res := range results {
		for _, entry := range res.entries {
			key := releaseObject{res.file.directory, entry.Object}
			byObject[key] = addByField(byObject[key], res.file, entry)
		}
	}
	var merged []Difference
	for _, differences := range byObject {
		merged = append(merged, joinByCases(differences)...)
	}
	slices.SortStableFunc(merged, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Release, b.Release), a.Object.Compare(b.Object))
	})
	return merged
}

// addByField adds one file's entry to the differences of its object. Each changed field is a difference of its own,
// while an added or removed object stays whole.
func addByField(differences []Difference, file fileName, entry diff.Entry) []Difference {
	parts := [][]Field{entry.Fields}
	if entry.Action == "change" {
		parts = slices.Collect(slices.Chunk(entry.Fields, 1))
	}
	for _, fields := range parts {
		i := slices.IndexFunc(differences, func(d Difference) bool { return d.Action == entry.Action && reflect.DeepEqual(d.Fields, fields) })
		if i < 0 {
			i = len(differences)
			differences = append(differences, Difference{Release: file.directory, Action: entry.Action, Object: entry.Object, Fields: slices.Clip(fields)})
		}
		differences[i].Cases = slices.Compact(append(differences[i].Cases, file.caseName))
	}
	return differences
}

// joinByCases joins the differences of one object that have the same cases.
func joinByCases(differences []Difference) []Difference {
	var joined []Difference
	for _, next := range differences {
		i := slices.IndexFunc(joined, func(d Difference) bool { return d.Action == next.Action && slices.Equal(d.Cases, next.Cases) })
		if i < 0 {
			joined = append(joined, next)
		} else {
			joined[i].Fields = append(joined[i].Fields, next.Fields...)
		}
	}
	return joined
}
