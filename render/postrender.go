package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/topoform/topoform/internal/mask"
)

// PostRenderer is a program that reads the rendered manifests and prints changed ones. As in Helm 3, it
// sees neither hooks nor crds/. With no Command there is none.
type PostRenderer struct {
	Command string
	Args    []string
}

// amend makes the changes that follow templating.
func (in Input) amend(ctx context.Context, out *Output) error {
	if in.PostRenderer.Command != "" {
		if err := in.PostRenderer.run(ctx, out); err != nil {
			return fmt.Errorf("post-renderer %s: %w", in.PostRenderer.Command, err)
		}
	}
	if len(in.Patches) > 0 {
		if err := out.patch(in.Patches); err != nil {
			return err
		}
	}
	if len(in.Substitute) > 0 {
		return out.substitute(in.Substitute)
	}
	return nil
}

func (p PostRenderer) run(ctx context.Context, out *Output) error {
	_, resources, hooks := out.selected(PrintOptions{})
	var stdin bytes.Buffer
	for _, d := range resources {
		stdin.WriteString(d.String())
	}

	ctx, cancel := context.WithTimeoutCause(ctx, maxRenderTime, errTooSlow)
	defer cancel()
	stdout, stderr := &cappedBuffer{room: maxRenderedBytes}, &cappedBuffer{room: mebibyte}
	command := exec.CommandContext(ctx, p.Command, p.Args...) //nolint:gosec // Running it is what the user asked for.
	command.Stdin, command.Stdout, command.Stderr, command.WaitDelay = &stdin, stdout, stderr, time.Second
	if err := command.Run(); stdout.room < 0 {
		return errTooMuchText
	} else if err != nil {
		objects, _ := out.Objects()
		return fmt.Errorf("%w\n%s", cmp.Or(context.Cause(ctx), err), mask.New(objects).Text(strings.TrimSpace(stderr.text.String())))
	}

	printed := stdout.text.String()
	documents, err := out.decoder.documents(map[string]string{"post-rendered.yaml": printed})
	if err != nil {
		return err
	}
	for _, d := range documents {
		if source := commentedSource(d.text); source != "" {
			d.source, d.text = source, strings.TrimPrefix(d.text, sourceComment+source+"\n")
		}
	}
	out.documents, out.postRendered = append(documents, hooks...), &printed
	return nil
}

// cappedBuffer fails once it is out of room, which closes the pipe of the program that writes to it.
type cappedBuffer struct {
	text strings.Builder
	room int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, io.ErrShortWrite
	}
	return b.text.Write(data)
}
