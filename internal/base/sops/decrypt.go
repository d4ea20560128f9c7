package sops

import (
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

var errChanged = errors.New("the integrity check failed: it was changed without sops, by hand or by a merge; restore it, and edit it with sops")

func (f *file) decrypt(mayRunProgram bool) (Plain, error) {
	if f.documents == nil && !mayRunProgram {
		return Plain{}, ErrNeedsProgram
	}
	if f.documents == nil {
		return f.decryptFlat()
	}
	keys := loadKeyring()
	key, keyErr := keys.dataKey(f.metadata)
	if keyErr == nil {
		return f.decryptWith(key)
	}
	programMayHaveKey := keys.incomplete || f.metadata.hasOtherKeys()
	if !programMayHaveKey {
		return Plain{}, keyErr
	}
	if !mayRunProgram {
		return Plain{}, fmt.Errorf("%w; so %w", keyErr, ErrNeedsProgram)
	}
	plain, err := f.decryptByProgram()
	if errors.Is(err, exec.ErrNotFound) {
		return Plain{}, fmt.Errorf("%w; only plain age keys work without the sops program, which is not in PATH", keyErr)
	}
	return plain, err
}

func (f *file) decryptWith(key []byte) (Plain, error) {
	mac := sha512.New()
	texts := make([]string, len(f.leaves))
	if f.metadata.MACOnlyEncrypted {
		// SOPS seeds the MAC differently in this mode, so that the setting itself cannot be tampered with.
		start := sha256.Sum256([]byte("sops"))
		mac.Write(start[:])
	}
	for i, l := range f.leaves {
		var err error
		switch {
		case l.encrypted != nil:
			texts[i], err = l.encrypted.decrypt(key, strings.Join(l.path, ":")+":")
		case !f.metadata.MACOnlyEncrypted:
			texts[i], err = macText(l.node)
		}
		if err != nil {
			return Plain{}, fmt.Errorf("line %d: %w", l.node.Line, errChanged)
		}
		_, _ = io.WriteString(mac, texts[i]) // A hash never fails.
	}
	if f.metadata.mac(key) != fmt.Sprintf("%X", mac.Sum(nil)) {
		return Plain{}, errChanged
	}
	return f.printWith(texts)
}

// macText returns the text that SOPS adds to the MAC for an unencrypted value.
func macText(node *yaml.Node) (string, error) {
	var value any
	err := node.Decode(&value)
	switch value := value.(type) {
	case nil:
		return "", err
	case bool:
		if value {
			return "True", nil
		}
		return "False", nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	default:
		return fmt.Sprint(value), nil
	}
}

// mac returns the file's decrypted MAC, or "" if it cannot be decrypted.
func (m metadata) mac(key []byte) string {
	encrypted, isEncrypted := parseCiphertext(m.MAC)
	modified, err := time.Parse(time.RFC3339, m.LastModified)
	if !isEncrypted || err != nil {
		return ""
	}
	mac, _ := encrypted.decrypt(key, modified.Format(time.RFC3339))
	return mac
}
