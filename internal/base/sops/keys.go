package sops

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/topoform/topoform/internal/base/text"
)

// metadata is the content of a file's sops key.
type metadata struct {
	Keys keyGroup `yaml:",inline"`
	// Groups is an alternative to Keys. If there are several groups, each holds one share of the data key.
	Groups           []keyGroup `yaml:"key_groups"`
	LastModified     string     `yaml:"lastmodified"`
	MAC              string     `yaml:"mac"`
	MACOnlyEncrypted bool       `yaml:"mac_only_encrypted"`
}

// keyGroup holds the data key, encrypted once for each master key.
type keyGroup struct {
	Age    []ageKey   `yaml:"age"`
	PGP    []struct{} `yaml:"pgp"`
	AWS    []struct{} `yaml:"kms"`
	GCP    []struct{} `yaml:"gcp_kms"`
	Azure  []struct{} `yaml:"azure_kv"`
	Vault  []struct{} `yaml:"hc_vault"`
	Huawei []struct{} `yaml:"hckms"`
}

type ageKey struct {
	Recipient string `yaml:"recipient"`
	Enc       string `yaml:"enc"`
}

// group returns the master keys, any one of which decrypts the file.
func (m metadata) group() keyGroup {
	if len(m.Groups) == 1 {
		return m.Groups[0]
	}
	return m.Keys
}

// hasOtherKeys reports whether the file has a master key that the sops program supports and this package does not.
func (m metadata) hasOtherKeys() bool {
	g := m.group()
	return len(g.Age) == 0 || len(slices.Concat(g.PGP, g.AWS, g.GCP, g.Azure, g.Vault, g.Huawei)) > 0 ||
		slices.ContainsFunc(g.Age, func(key ageKey) bool {
			_, err := age.ParseRecipients(strings.NewReader(key.Recipient)) //nolint:staticcheck // Nothing is encrypted to it, and most files have X25519 keys.
			return err != nil                                               // It is an SSH key, or a plugin's.
		})
}

// keyring is the user's age keys, from all the places where sops looks.
type keyring struct {
	identities []age.Identity
	// origins lists where the keys came from, and problems lists the sources that could not be read.
	origins, problems []string
	// incomplete is set if the sops program may find more keys, through a plugin, a passphrase or a command.
	incomplete bool
}

func loadKeyring() keyring {
	k := keyring{incomplete: os.Getenv("SOPS_AGE_KEY_CMD") != ""}
	if keys := os.Getenv("SOPS_AGE_KEY"); keys != "" {
		k.add("SOPS_AGE_KEY", []byte(keys))
	}
	for _, path := range []string{os.Getenv("SOPS_AGE_KEY_FILE"), defaultKeyFile()} {
		switch keys, err := text.ReadFile(path); {
		case err == nil:
			k.add(path, keys)
		case path != "" && (path != defaultKeyFile() || !errors.Is(err, fs.ErrNotExist)):
			k.problems = append(k.problems, err.Error())
		}
	}
	return k
}

func defaultKeyFile() string {
	// sops prefers XDG_CONFIG_HOME even on macOS, where os.UserConfigDir ignores it.
	config, _ := os.UserConfigDir()
	config = cmp.Or(os.Getenv("XDG_CONFIG_HOME"), config)
	if config == "" {
		return ""
	}
	return filepath.Join(config, "sops", "age", "keys.txt")
}

func (k *keyring) add(origin string, keys []byte) {
	before := len(k.identities)
	for line := range bytes.Lines(keys) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		for word := range bytes.FieldsSeq(line) {
			identities, err := age.ParseIdentities(bytes.NewReader(word))
			k.identities = append(k.identities, identities...)
			k.incomplete = k.incomplete || err != nil
		}
	}
	if len(k.identities) > before {
		k.origins = append(k.origins, origin)
	} else {
		k.problems = append(k.problems, origin+" holds no age key that starts with AGE-SECRET-KEY-")
	}
}

// dataKey returns the key that the file's values are encrypted with.
func (k *keyring) dataKey(m metadata) ([]byte, error) {
	var recipients []string
	for _, key := range m.group().Age {
		recipients = append(recipients, key.Recipient)
		if len(k.identities) == 0 {
			continue
		}
		opened, err := age.Decrypt(armor.NewReader(strings.NewReader(key.Enc)), k.identities...)
		if err == nil {
			return io.ReadAll(opened)
		}
	}
	var reason string
	switch to := strings.Join(recipients, ", "); {
	case len(m.Groups) > 1:
		return nil, errors.New("its key is split among key groups")
	case to == "":
		return nil, errors.New("it is not encrypted to an age key")
	case len(k.identities) == 0:
		reason = fmt.Sprintf("there is no age key: put one for %s in SOPS_AGE_KEY, in the file that SOPS_AGE_KEY_FILE names, or in %s",
			to, cmp.Or(defaultKeyFile(), "sops/age/keys.txt of your config directory"))
	default:
		reason = fmt.Sprintf("wrong key: it is encrypted to %s, and no age key in %s opens it", to, strings.Join(k.origins, " or "))
	}
	return nil, errors.New(strings.Join(append([]string{reason}, k.problems...), "; "))
}
