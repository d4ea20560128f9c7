package parallel

import "testing"

func TestRecentKeepsOnlyWhatIsStillAskedFor(t *testing.T) {
	var recent Recent[int, int]
	const shared = -1
	computed := map[int]int{}
	for round := range 100 {
		for _, key := range []int{shared, round} {
			got, _ := recent.Do(key, func() (int, error) {
				computed[key]++
				return 2 * key, nil
			})
			if got != 2*key {
				t.Fatalf("got %d for key %d", got, key)
			}
		}
		recent.Trim()
	}
	if computed[shared] != 1 || recent.Has(0) || len(recent.results) > keptRounds+1 {
		t.Errorf("the shared result was computed %d times, and %d results are kept", computed[shared], len(recent.results))
	}
}

func TestRecentKeepsAResultUntilItsLastPinIsGone(t *testing.T) {
	var recent Recent[string, int]
	recent.Pin("key")
	recent.Pin("key")
	_, _ = recent.Do("key", func() (int, error) { return 1, nil })
	for _, wantKept := range []bool{true, false} {
		recent.Unpin("key")
		for range keptRounds + 1 {
			recent.Trim()
		}
		if kept := recent.Has("key"); kept != wantKept {
			t.Errorf("kept is %t, want %t", kept, wantKept)
		}
	}
}
