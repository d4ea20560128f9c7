package operator

import (
	"context"
	"time"
)

// mailbox holds the latest value that was put, so that a slow reader never blocks a writer.
type mailbox[T any] chan T

func newMailbox[T any]() mailbox[T] { return make(chan T, 1) }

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

// signal tells that something has happened, once or many times.
type signal chan struct{}

func newSignal() signal { return make(chan struct{}, 1) }

func (b signal) notify() {
	select {
	case b <- struct{}{}:
	default:
	}
}

func (b signal) reset() {
	select {
	case <-b:
	default:
	}
}

// earliest returns the first of the times that are not zero.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// isDue reports whether a time that is not zero has come.
func isDue(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

// at fires at that time, and for the zero time never.
func at(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}
