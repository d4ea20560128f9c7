package release

import (
	"sync"

	"github.com/topoform/topoform/internal/base/parallel"
)

// async starts work in a goroutine, and returns a function that waits for its result.
func async[T any](work func() (T, error)) (wait func() (T, error)) {
	var result T
	group := parallel.NewGroup(-1)
	group.Go(func() (err error) {
		result, err = work()
		return err
	})
	return sync.OnceValues(func() (T, error) {
		err := group.Wait()
		return result, err
	})
}
