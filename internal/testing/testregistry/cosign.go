package testregistry

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/topoform/topoform/internal/testing/testcluster"
)

// Signer is cosign with a key of its own. It uses no transparency log and no other public service.
type Signer struct {
	PublicKeyFile string

	program, dir string
}

// NewSigner makes a key pair, or imports the PEM private key in a file if one is given.
func NewSigner(t testing.TB, privateKeyFile ...string) *Signer {
	t.Helper()
	s := &Signer{program: testcluster.Program(t, "cosign", "cosign"), dir: t.TempDir()}
	s.PublicKeyFile = filepath.Join(s.dir, "cosign.pub")
	if len(privateKeyFile) == 0 {
		s.run(t, "generate-key-pair")
	} else {
		s.run(t, "import-key-pair", "--key", privateKeyFile[0], "--output-key-prefix", "cosign")
	}
	return s
}

// Sign signs the artifact at an oci:// address. Without flags, it uses cosign's default format.
func (s *Signer) Sign(t testing.TB, address string, flags ...string) {
	t.Helper()
	s.upload(t, "sign", address, flags)
}

// Attest attaches a signed statement that is not a signature.
func (s *Signer) Attest(t testing.TB, address string) {
	t.Helper()
	s.upload(t, "attest", address, []string{"--type", "custom", "--predicate", "cosign.pub"})
}

func (s *Signer) upload(t testing.TB, verb, address string, flags []string) {
	t.Helper()
	args := []string{verb, "--yes", "--key", "cosign.key", "--use-signing-config=false", "--tlog-upload=false", "--allow-http-registry"}
	s.run(t, append(append(args, flags...), strings.TrimPrefix(address, "oci://"))...)
}

func (s *Signer) run(t testing.TB, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), s.program, args...)
	// Loopback requests bypass the proxy, so a proxy that does not listen blocks every other host.
	command.Dir, command.Env = s.dir, []string{"HOME=" + s.dir, "COSIGN_PASSWORD=", "HTTPS_PROXY=http://127.0.0.1:0", "HTTP_PROXY=http://127.0.0.1:0"}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("cosign %s: %v\n%s", args[0], err, output)
	}
}
