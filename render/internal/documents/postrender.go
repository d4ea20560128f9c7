package documents

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/topoform/topoform/internal/kube/mask"
	"github.com/topoform/topoform/render/internal/helm"
	"github.com/topoform/topoform/render/internal/limit"
)

// PostRender pipes the documents through a program. It never sees crds/, and hooks only under Helm 4's rules.
func (s *Set) PostRender(ctx context.Context, program string, args []string) (*Set, error) {
	_, piped, hooks := s.selected(PrintOptions{})
	if s.Helm == helm.V4 {
		piped, hooks = s.documents, nil
	}
	printed, err := s.pipe(ctx, piped, program, args)
	if err != nil {
		return nil, err
	}
	reader := NewReader(s.Options)
	reader.Add("post-rendered.yaml", printed)
	documents, err := reader.documents()
	if err != nil {
		return nil, err
	}
	for i, d := range documents {
		if source := commentedSource(d.text); source != "" {
			named := *d
			named.source, named.text = source, strings.TrimPrefix(d.text, sourceComment+source+"\n")
			documents[i] = &named
		}
	}
	if s.Helm == helm.V4 {
		return s.sorted(documents), nil
	}
	return &Set{Options: s.Options, documents: append(documents, hooks...), postRendered: &printed, Warnings: s.Warnings}, nil
}

func (s *Set) pipe(ctx context.Context, documents []*document, program string, args []string) (string, error) {
	var stdin bytes.Buffer
	for _, d := range documents {
		// Under Helm 4's rules a document has its own last newline, and a block of text at its end would keep another.
		stdin.WriteString("---\n" + sourceComment + d.source + "\n" + strings.TrimSuffix(d.text, "\n") + "\n")
	}

	ctx, cancel := context.WithTimeoutCause(ctx, limit.RenderTime, limit.ErrRenderTime)
	defer cancel()
	stdout, stderr := &cappedBuffer{room: limit.RenderedBytes}, &cappedBuffer{room: limit.Mebibyte}
	command := exec.CommandContext(ctx, program, args...) //nolint:gosec // Running it is what the user asked for.
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = &stdin, stdout, stderr, time.Second
	err := command.Run()
	switch {
	case stdout.room < 0:
		return "", limit.ErrRenderedBytes
	case err != nil:
		objects, _ := s.Objects()
		return "", fmt.Errorf("%w\n%s", cmp.Or(context.Cause(ctx), err), mask.New(objects).Text(strings.TrimSpace(stderr.text.String())))
	}
	return stdout.text.String(), nil
}

// cappedBuffer fails once it is out of room, which closes the pipe of the program that writes to it.
type cappedBuffer struct {
	text strings.Builder
	room int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.room -= len(data)
	if b.room < 0 {
		return 0, io.ErrShortWrite
	}
	return b.text.Write(data)
}
