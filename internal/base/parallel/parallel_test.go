package parallel

import (
	"strings"
	"testing"
)

func TestAPanicBecomesAnError(t *testing.T) {
	group := NewGroup(1)
	group.Go(func() error { panic("mistake") })
	for _, err := range []error{group.Wait(), Each([]int{1, 2}, func(int) error { panic("mistake") })} {
		if err == nil || !strings.HasPrefix(err.Error(), "mistake\nThis is a bug") {
			t.Errorf("got %v", err)
		}
	}
}
