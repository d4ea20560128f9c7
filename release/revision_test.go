package release

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/topoform/topoform/release/internal/store"
)

func TestAnInterruptedRewriteLeavesARevisionWhole(t *testing.T) {
	f := newFixture(t)
	direct := f.runner.store(f.spec.Namespace, f.spec.Name)
	var writesLeft atomic.Int32
	f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && writesLeft.Add(-1) < 0 {
			answerAsApiserver(w, http.StatusBadRequest, "killed")
			return
		}
		next.ServeHTTP(w, r)
	})
	interrupted := f.runner.store(f.spec.Namespace, f.spec.Name)

	stored := bytes.Repeat([]byte{'a'}, store.MaxRecordSize)
	f.must(direct.PutRevision(t.Context(), 1, stored))
	for i, size := range []int{2 * store.MaxRecordSize, store.MaxRecordSize, 10} {
		replacement := bytes.Repeat([]byte{'b' + byte(i)}, size)
		for writes, finished := int32(1), false; !finished; writes++ {
			writesLeft.Store(writes)
			finished = interrupted.PutRevision(t.Context(), 1, replacement) == nil
			read, err := direct.GetRevision(t.Context(), 1)
			f.must(err)
			isWhole := bytes.Equal(read, replacement) || !finished && bytes.Equal(read, stored)
			equal(f, fmt.Sprintf("revision of %d bytes is whole after %d writes", size, writes), isWhole, true)
		}
		stored = replacement
	}
	f.must(direct.DeleteRevision(t.Context(), 1))
	equal(f, "Secrets left", fmt.Sprint(f.secretNames()), "[]")
}

func TestTheNextApplyRepeatsAFailedRewriteOfARevision(t *testing.T) {
	for name, edit := range map[string]struct{ version, test string }{
		"other tests":     {"1.0.0", "second"},
		"another version": {"2.0.0", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, settings, hook("first", "test"))
			f.file("templates/NOTES.txt", "{{ .Chart.Version }}")
			f.apply()
			var refuses atomic.Bool
			f.behindProxy(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if refuses.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "topoform-revision.") {
					answerAsApiserver(w, http.StatusBadRequest, "refused")
					return
				}
				next.ServeHTTP(w, r)
			})
			f.file("Chart.yaml", "{apiVersion: v2, name: sample, version: "+edit.version+"}")
			f.chart(settings, hook(edit.test, "test"))
			refuses.Store(true)
			_, err := f.try()
			f.wantError(err, "storing revision 1")

			refuses.Store(false)
			f.apply()
			equal(f, "renders", f.renders(), false)
			stored := f.get(GetOptions{})
			equal(f, "chart", stored.Revision.Chart, "sample-"+edit.version)
			equal(f, "notes", stored.Notes, edit.version)
			result, err := f.runTests()
			f.must(err)
			f.wantDone(result, "hook ConfigMap/"+edit.test)
		})
	}
}
