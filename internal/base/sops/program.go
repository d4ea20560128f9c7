package sops

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// programTimeout leaves time to type a passphrase or touch a token.
	programTimeout  = 2 * time.Minute
	exitMACMismatch = 51
	// maxPrinted bounds what an operator remembers as its files change.
	maxPrinted = 256
)

// printed holds what sops has made of each file. Every release of an environment reads the same files, and each
// run may ask for a passphrase, so they also take turns.
var printed struct {
	sync.Mutex
	bySource map[string][]byte
}

// decryptByProgram takes the values from what the user's sops prints.
func (f *file) decryptByProgram() (Plain, error) {
	output, err := runProgram(f.source, f.format)
	if err != nil {
		return Plain{}, err
	} else if f.format == formatBinary {
		return f.fill([]string{string(output)})
	}
	var decrypted file
	documents, err := parseDocuments(output)
	for _, document := range documents {
		err = errors.Join(err, decrypted.collect(document, nil))
	}
	if err != nil || len(decrypted.leaves) != len(f.leaves) {
		return Plain{}, errors.New("what sops printed does not match the file")
	}
	texts := make([]string, len(f.leaves))
	for i, l := range decrypted.leaves {
		texts[i] = l.node.Value
	}
	return f.fill(texts)
}

// decryptFlat is for dotenv and INI files, which hold name=value on each line.
func (f *file) decryptFlat() (Plain, error) {
	output, err := runProgram(f.source, f.format)
	if errors.Is(err, exec.ErrNotFound) {
		return Plain{}, fmt.Errorf("the %s format takes the sops program, which is not in PATH", f.format)
	}
	plain := Plain{Text: output, Opaque: true}
	for line := range strings.Lines(string(output)) {
		if _, value, found := strings.Cut(line, "="); found {
			plain.Secrets = append(plain.Secrets, strings.TrimSpace(value))
		}
	}
	return plain, err
}

func runProgram(source []byte, as format) ([]byte, error) {
	printed.Lock()
	defer printed.Unlock()
	if output, found := printed.bySource[string(source)]; found {
		return output, nil
	}
	// The file may have come from a pipe or a server, and sops reads standard input only in recent versions.
	copied, err := os.CreateTemp("", "topoform-sops-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(copied.Name())
	_, err = copied.Write(source)
	if err = errors.Join(err, copied.Close()); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(context.Background(), programTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "sops", "--decrypt", "--input-type", string(as), "--output-type", string(as), copied.Name())
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	output, err := cmd.Output()
	switch exit, _ := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("sops did not finish in %s", programTimeout)
	case exit != nil && exit.ExitCode() == exitMACMismatch:
		return nil, errChanged // Its own message has the MAC, a hash of the values.
	case err != nil:
		return nil, fmt.Errorf("sops: %w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	if printed.bySource == nil || len(printed.bySource) >= maxPrinted {
		printed.bySource = map[string][]byte{}
	}
	printed.bySource[string(source)] = output
	return output, nil
}
