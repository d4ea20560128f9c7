package sops

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const ciphertextPrefix = "ENC[AES256_GCM,"

// The types that SOPS gives to values.
const (
	typeInt     = "int"
	typeFloat   = "float"
	typeBool    = "bool"
	typeTime    = "time"
	typeComment = "comment"
)

var (
	ciphertextForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]$`)
	})
	// macEntry matches the MAC entry of the SOPS metadata, in any file format.
	macEntry = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`mac"?\s*[:=]\s*["']?ENC\[AES256_GCM,`) })
)

// ciphertext is one encrypted value.
type ciphertext struct {
	data, iv, tag []byte
	valueType     string
}

func parseCiphertext(text string) (*ciphertext, bool) {
	parts := ciphertextForm().FindStringSubmatch(text)
	if parts == nil {
		return nil, false
	}
	data, dataErr := base64.StdEncoding.DecodeString(parts[1])
	iv, ivErr := base64.StdEncoding.DecodeString(parts[2])
	tag, tagErr := base64.StdEncoding.DecodeString(parts[3])
	return &ciphertext{data, iv, tag, parts[4]}, errors.Join(dataErr, ivErr, tagErr) == nil
}

// decrypt fails unless additionalData is what the value was encrypted with. SOPS uses the value's path, so that a value
// cannot be moved to another key.
func (c *ciphertext) decrypt(key []byte, additionalData string) (string, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return "", err
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(c.iv))
	if err != nil {
		return "", err
	}
	plain, err := gcm.Open(nil, c.iv, slices.Concat(c.data, c.tag), []byte(additionalData))
	return string(plain), err
}

// FindStray returns the path of ciphertext that can never be decrypted, because it was copied into the values without
// its file's sops key. Ciphertext that still has its sops key is allowed, because it may be meant for a controller to
// decrypt.
func FindStray(value any) (path []string, found bool) {
	switch value := value.(type) {
	case string:
		return nil, strings.Contains(value, ciphertextPrefix+"data:") && !macEntry().MatchString(value)
	case []any:
		for i, item := range value {
			if below, found := FindStray(item); found {
				return slices.Insert(below, 0, strconv.Itoa(i)), true
			}
		}
	case map[string]any:
		if HasMetadata(value) {
			return nil, false
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if below, found := FindStray(value[key]); found {
				return slices.Insert(below, 0, key), true
			}
		}
	}
	return nil, false
}

// HasMetadata reports whether a decoded document has the sops key of an encrypted file.
func HasMetadata(document map[string]any) bool {
	metadata, _ := document[metadataKey].(map[string]any)
	mac, _ := metadata["mac"].(string)
	return strings.HasPrefix(mac, ciphertextPrefix)
}
