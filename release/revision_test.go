package release

import (
	"bytes"
	"fmt"
	"net/http"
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
