package parallel

import (
	"context"
	"time"
)

// Sleep waits for the duration, or until the context ends.
func Sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
