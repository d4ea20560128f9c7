package main

import (
	"fmt"
	"io"
	"strings"
)

// helmLog receives what Helm's library says through package log, which writes one line at a time. Its
// warnings about values end in the value, which may be secret, and come once for each pass of a render.
type helmLog struct {
	out  io.Writer
	seen map[string]bool
}

func newHelmLog(out io.Writer) *helmLog {
	return &helmLog{out: out, seen: map[string]bool{}}
}

func (l *helmLog) Write(line []byte) (int, error) {
	message := strings.TrimSpace(string(line))
	if strings.HasPrefix(message, "warning: ") {
		message, _, _ = strings.Cut(message, " (")
	}
	if l.seen[message] {
		return len(line), nil
	}
	l.seen[message] = true
	_, err := fmt.Fprintln(l.out, message)
	return len(line), err
}
