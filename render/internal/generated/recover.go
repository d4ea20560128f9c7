package generated

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// readLive reads the objects of some fields from the cluster. Those that do not exist are left out.
func (r *resolver) readLive(ctx context.Context, rendered *snapshot, fields []Field) (*snapshot, error) {
	refs := map[Ref]bool{}
	for _, field := range fields {
		if r.LiveValues != IgnoreLive {
			refs[rendered.byName[field.Object].ref] = true
		}
	}
	return readAll(ctx, r.Read, slices.Collect(maps.Keys(refs)))
}

func readAll(ctx context.Context, read LookupFunc, refs []Ref) (*snapshot, error) {
	const readsAtOnce = 32
	contents, group := make([]map[string]any, len(refs)), parallel.NewGroup(readsAtOnce)
	for i, ref := range refs {
		group.Go(func() (err error) {
			if contents[i], err = read(ctx, ref); err != nil {
				return fmt.Errorf("%s: reading its generated values: %w", ref.id(), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	live := newSnapshot(nil, "")
	for i, ref := range refs {
		if contents[i] != nil {
			live.add(ref, manifest.New(contents[i]))
		}
	}
	return live, nil
}

// recoverContents returns what the cluster holds in place of some draws, by their IDs. What is made from another
// value, as a hash or a signed certificate is, can be checked only once that value is right, so it waits
// for a later round.
func (b *binder) recoverContents(draws []*draw, liveText func(Field) string) map[string]Content {
	contents := map[string]Content{}
	var open []*draw
	for _, d := range draws {
		if content, isDone := b.recovered[d.id]; isDone {
			contents[d.id] = content
		} else {
			open = append(open, d)
		}
	}
	found := b.readBack(open, liveText)
	if len(found) == 0 {
		return contents
	}

	byText := b.store.keysByText()
	inputsAreRight := !slices.ContainsFunc(b.pass.draws, func(d *draw) bool {
		bound, isBound := b.bindings[d.id]
		return isBound && !bound.agrees(d)
	})
	for _, kinds := range [][]kind{{random, anchor}, {issued, salted}} {
		for _, d := range open {
			if !slices.Contains(kinds, d.kind) {
				continue
			}
			content := Content{Text: found[part{owner: d.id}], Key: found[part{owner: d.id, isKey: true}]}
			if content, fits := b.check(d, content, b.store[byText[content.Text]].Content); fits {
				b.recovered[d.id], contents[d.id] = content, content
				inputsAreRight = inputsAreRight && content == d.Content
			}
		}
		if !inputsAreRight {
			break
		}
	}
	return contents
}

// check returns a value that was found as it is to be remembered. known is a remembered one of the same text.
func (b *binder) check(d *draw, found, known Content) (Content, bool) {
	switch {
	case found.Text == "":
		return found, false
	case found.Text == known.Text && known.shape() == d.shape():
		// A CA's key is often in no object, but it is remembered if the CA has only moved within the chart.
		return known, true
	case found.Key == "" && slices.ContainsFunc(b.trace.byDraw[d.id], func(l landing) bool { return holds(l.text, d.Key) }):
		return found, false // The chart prints the key, and that was not found.
	}
	return d.verify(found)
}

// readBack finds the live text of each part of some draws. Secrets have the last word, and where they
// disagree nothing is found.
func (b *binder) readBack(draws []*draw, liveText func(Field) string) map[part]string {
	found, inSecrets := map[part]string{}, map[part]string{}
	arrivals := b.trace.byField(draws)
	for _, field := range sortedFields(arrivals) {
		var holes []hole
		var text string
		for _, a := range arrivals[field] {
			if len(a.holes) > 0 && (text == "" || text == a.text) {
				holes, text = append(holes, a.holes...), a.text
			}
		}
		if len(holes) == 0 || liveText(field) == "" || b.picks(field) {
			continue
		}
		for p, value := range readHoles(holes, text, b.pass.snapshot().text(field), liveText(field)) {
			if other, twice := inSecrets[p]; !field.isSecretData() {
				found[p] = value
			} else if twice && other != value {
				inSecrets[p] = ""
			} else {
				inSecrets[p] = value
			}
		}
	}
	maps.Copy(found, inSecrets)
	return found
}
