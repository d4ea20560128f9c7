package generated

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/topoform/topoform/internal/base/parallel"
	"github.com/topoform/topoform/manifest"
)

// readLive reads from the cluster the objects that the fields belong to. Those that do not exist are left out.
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
			contents[i], err = read(ctx, ref)
			if err != nil {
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

// recoverContents returns the values that the cluster has for some calls, by call ID. A hash or a signed certificate
// can be verified only once the value that it is made from is right, so it may have to wait for a later round.
func (b *binder) recoverContents(calls []*call, liveText func(Field) string) map[string]Content {
	contents := map[string]Content{}
	var pending []*call
	for _, c := range calls {
		if content, isDone := b.recovered[c.id]; isDone {
			contents[c.id] = content
		} else {
			pending = append(pending, c)
		}
	}
	found := b.findLiveValues(pending, liveText)
	if len(found) == 0 {
		return contents
	}

	byText := b.store.keysByText()
	inputsAreRight := !slices.ContainsFunc(b.pass.calls, func(c *call) bool {
		bound, isBound := b.bindings[c.id]
		return isBound && !bound.isSatisfiedBy(c)
	})
	for _, kinds := range [][]valueKind{{randomValue, rootOfTrust}, {issuedCertificate, saltedValue}} {
		for _, c := range pending {
			if !slices.Contains(kinds, c.kind) {
				continue
			}
			content := Content{Text: found[variant{owner: c.id}], Key: found[variant{owner: c.id, isKey: true}]}
			if content, fits := b.verifyRecovered(c, content, b.store[byText[content.Text]].Content); fits {
				b.recovered[c.id] = content
				contents[c.id] = content
				inputsAreRight = inputsAreRight && content == c.Content
			}
		}
		if !inputsAreRight {
			break
		}
	}
	return contents
}

// verifyRecovered checks a value that was found in the cluster, and returns it ready to be stored. known is a stored
// value with the same text, if there is one.
func (b *binder) verifyRecovered(c *call, found, known Content) (Content, bool) {
	switch {
	case found.Text == "":
		return found, false
	case found.Text == known.Text && known.shape() == c.shape():
		// A CA's key is often in no object, but the Store still has it if the CA has only moved within the chart.
		return known, true
	case found.Key == "" && slices.ContainsFunc(b.trace.byCall[c.id], func(u use) bool { return containsValue(u.text, c.Key) }):
		return found, false // The chart prints the private key too, and that was not found.
	}
	return c.verify(found)
}

// findLiveValues reads the calls' values out of the live fields. A value in a Secret wins over one in another object.
// If two Secrets disagree, the value counts as not found.
func (b *binder) findLiveValues(calls []*call, liveText func(Field) string) map[variant]string {
	found, inSecrets := map[variant]string{}, map[variant]string{}
	uses := b.trace.byField(calls)
	for _, field := range sortedFields(uses) {
		var spans []span
		var text string
		for _, u := range uses[field] {
			if len(u.spans) > 0 && (text == "" || text == u.text) {
				spans = append(spans, u.spans...)
				text = u.text
			}
		}
		if len(spans) == 0 || liveText(field) == "" || b.isRegenerateTarget(field) {
			continue
		}
		for v, value := range readLiveValues(spans, text, b.pass.snapshot().text(field), liveText(field)) {
			other, seenInSecret := inSecrets[v]
			switch {
			case !field.isSecretData():
				found[v] = value
			case seenInSecret && other != value:
				inSecrets[v] = ""
			default:
				inSecrets[v] = value
			}
		}
	}
	maps.Copy(found, inSecrets)
	return found
}
