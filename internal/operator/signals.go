package operator

import "time"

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

// bell tells that something has happened, once or many times.
type bell chan struct{}

func newBell() bell { return make(chan struct{}, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

func (b bell) silence() {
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

// at fires at that time, and for the zero time never.
func at(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}
