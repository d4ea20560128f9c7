// Package testsops makes encrypted files for tests, with the real sops.
package testsops

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/age"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// Key is an age key.
type Key struct {
	// Identity is what SOPS_AGE_KEY takes.
	Identity  string
	Recipient string
}

// NewKey generates a key.
func NewKey(t testing.TB) Key {
	t.Helper()
	identity, err := age.GenerateX25519Identity() //nolint:staticcheck // It is the kind that most users have.
	if err != nil {
		t.Fatal(err)
	}
	return Key{identity.String(), identity.Recipient().String()}
}

// Use makes k the only key that the test's process has. The zero Key leaves it with none.
func (k Key) Use(t testing.TB) {
	t.Setenv("SOPS_AGE_KEY", k.Identity)
	t.Setenv("SOPS_AGE_KEY_FILE", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
}

// Encrypt returns a file as sops encrypts it. The name's extension decides the format.
func (k Key) Encrypt(t testing.TB, name, text string, flags ...string) string {
	t.Helper()
	return k.run(t, name, text, slices.Concat([]string{"--encrypt", "--age", k.Recipient}, flags))
}

// Decrypt returns a file as sops decrypts it.
func (k Key) Decrypt(t testing.TB, name, text string) string {
	t.Helper()
	return k.run(t, name, text, []string{"--decrypt"})
}

// Program returns the path of sops.
func Program(t testing.TB) string {
	t.Helper()
	return testcluster.Program(t, "go-sops", "sops")
}

func (k Key) run(t testing.TB, name, text string, args []string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Program(t), append(args, name)...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"SOPS_AGE_KEY=" + k.Identity, "HOME=" + dir}, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("sops: %v\n%s", err, &stderr)
	}
	return string(output)
}
