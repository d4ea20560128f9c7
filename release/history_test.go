package release

import "testing"

func TestStoredRevisionsHideASecretThatWasLookedUp(t *testing.T) {
	f := newFixture(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a},
  data: {url: "{{ .Values.value }}/{{ (lookup "v1" "Secret" .Release.Namespace "db").data.word | b64dec }}"}}`)
	f.storeSecret("db", "word", "Open-Sesame")
	f.apply("value=one")
	f.apply("value=two")

	between, err := f.runner.DiffRevisions(t.Context(), f.spec.Namespace, f.spec.Name, 1, 2)
	f.must(err)
	back, err := f.runner.PreviewRollback(t.Context(), f.spec.Namespace, f.spec.Name, 1, Policy{})
	f.must(err)
	for what, preview := range map[string]*Preview{"the diff between revisions": between, "the preview of a rollback": back} {
		equal(f, "changes in "+what, len(preview.Changes), 1)
		f.hides(what, preview, "Sesame")
	}
}
