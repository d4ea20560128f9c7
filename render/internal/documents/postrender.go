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

// PostRender pipes the documents through a program. The program never sees crds/, and sees hooks only under Helm 4's
// rules.
func (s *Set) PostRender(ctx context.Context, program string, args []string) (*Set, error) {
	_, piped, hooks := s.selectForPrinting(PrintOptions{})
	if s.Helm == helm.V4 {
		piped, hooks = s.documents, nil
	}
	printed, err := s.runPostRenderer(ctx, piped, program, args)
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
		if source := sourceFromComment(d.text); source != "" {
			named := document{source: source, text: d.text, content: d.content, kind: d.kind, events: d.events}
			named.text = strings.TrimPrefix(d.text, sourceComment+source+"\n")
			documents[i] = &named
		}
	}
	if s.Helm == helm.V4 {
		return s.withDocuments(documents), nil
	}
	return &Set{Options: s.Options, documents: append(documents, hooks...), postRendered: &printed, Warnings: s.Warnings}, nil
}

func (s *Set) runPostRenderer(ctx context.Context, documents []*document, program string, args []string) (string, error) {
	var stdin bytes.Buffer
	for _, d := range documents {
		// Under Helm 4's rules a document keeps its last newline. A second one would change a block scalar at its end.
		stdin.WriteString("---\n" + sourceComment + d.source + "\n" + strings.TrimSuffix(d.text, "\n") + "\n")
	}

	ctx, cancel := context.WithTimeoutCause(ctx, limit.RenderTime, limit.ErrRenderTime)
	defer cancel()
	stdout, stderr := &cappedBuffer{remaining: limit.RenderedBytes}, &cappedBuffer{remaining: limit.Mebibyte}
	command := exec.CommandContext(ctx, program, args...) //nolint:gosec // Running it is what the user asked for.
	command.Stdin, command.Stdout, command.Stderr = &stdin, stdout, stderr
	command.WaitDelay = time.Second
	err := command.Run()
	switch {
	case stdout.remaining < 0:
		return "", limit.ErrRenderedBytes
	case err != nil:
		objects, _ := s.Objects()
		return "", fmt.Errorf("%w\n%s", cmp.Or(context.Cause(ctx), err), mask.New(objects).Text(strings.TrimSpace(stderr.text.String())))
	}
	return stdout.text.String(), nil
}

// cappedBuffer fails a write once it is full, which closes the pipe of the program that is writing.
type cappedBuffer struct {
	text      strings.Builder
	remaining int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.remaining -= len(data)
	if b.remaining < 0 {
		return 0, io.ErrShortWrite
	}
	return b.text.Write(data)
}
