package operator

import (
	"context"
	"time"
)

// mailbox is a channel that keeps only the latest value, so that a slow reader never blocks a writer.
type mailbox[T any] chan T

func newMailbox[T any]() mailbox[T] { return make(chan T, 1) }

// put replaces any value that has not been read yet.
func (m mailbox[T]) put(value T) {
	for {
		select {
		case m <- value:
			return
		case <-m:
		}
	}
}

// take waits for a value, and returns the zero value if ctx ends first.
func (m mailbox[T]) take(ctx context.Context) (value T) {
	select {
	case <-ctx.Done():
	case value = <-m:
	}
	return value
}

// signal wakes a goroutine. Several notifications before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(chan struct{}, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// reset drops a notification that has not been received.
func (s signal) reset() {
	select {
	case <-s:
	default:
	}
}

// earliest returns the earliest of the times. In this package the zero time means "never", so it is ignored.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// isDue reports whether t has come. The zero time is never due.
func isDue(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

// timerAt returns a channel that fires at t, or never if t is zero.
func timerAt(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}
