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
	// maxProgramOutputs limits the cache in a long-running operator, whose files change over time.
	maxProgramOutputs = 256
)

// programOutputs caches the output of sops by the content of the encrypted file. All releases of an environment read
// the same files, and each run of sops may prompt for a passphrase. The mutex also keeps two prompts from overlapping.
var programOutputs struct {
	sync.Mutex
	bySource map[string][]byte
}

// decryptByProgram runs the user's sops program, and takes the values from its output.
func (f *file) decryptByProgram() (Plain, error) {
	output, err := runProgram(f.source, f.format)
	if err != nil {
		return Plain{}, err
	}
	if f.format == formatBinary {
		return f.printWith([]string{string(output)})
	}
	var decrypted file
	documents, err := parseDocuments(output)
	for _, document := range documents {
		err = errors.Join(err, decrypted.collectLeaves(document, nil))
	}
	if err != nil || len(decrypted.leaves) != len(f.leaves) {
		return Plain{}, errors.New("what sops printed does not match the file")
	}
	texts := make([]string, len(f.leaves))
	for i, l := range decrypted.leaves {
		texts[i] = l.node.Value
	}
	return f.printWith(texts)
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
	programOutputs.Lock()
	defer programOutputs.Unlock()
	if output, found := programOutputs.bySource[string(source)]; found {
		return output, nil
	}
	// The file may have come from a pipe or a server, and sops reads standard input only in recent versions.
	copied, err := os.CreateTemp("", "topoform-sops-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(copied.Name())
	_, err = copied.Write(source)
	err = errors.Join(err, copied.Close())
	if err != nil {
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
		return nil, errChanged // The message of sops contains the MAC, which is a hash of the secret values.
	case err != nil:
		return nil, fmt.Errorf("sops: %w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	if programOutputs.bySource == nil || len(programOutputs.bySource) >= maxProgramOutputs {
		programOutputs.bySource = map[string][]byte{}
	}
	programOutputs.bySource[string(source)] = output
	return output, nil
}
