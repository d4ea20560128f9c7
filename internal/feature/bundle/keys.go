package bundle

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	_ "crypto/sha256" // These make the hashes below available.
	_ "crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/topoform/topoform/internal/base/text"
)

// Keys are public keys. A signature by any one of them is accepted, so that a key can be rotated.
type Keys []crypto.PublicKey

// ParseKeys reads one or more PEM public keys, such as cosign.pub.
func ParseKeys(data []byte) (Keys, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	var keys Keys
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type, "PRIVATE") {
			return nil, errors.New("it holds a private key; give the public one, such as cosign.pub")
		}
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("its %s is not a public key such as cosign.pub", block.Type)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no PEM public key, such as cosign.pub")
	}
	return keys, nil
}

// verify reports whether one of the keys signed the message. It tries each hash that cosign may use, because the choice
// depends on cosign's version and on the key.
func (keys Keys) verify(message, signature []byte) bool {
	for _, hash := range []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512} {
		hasher := hash.New()
		hasher.Write(message)
		sum := hasher.Sum(nil)
		verifies := func(key crypto.PublicKey) bool {
			switch key := key.(type) {
			case *ecdsa.PublicKey:
				return ecdsa.VerifyASN1(key, sum, signature)
			case *rsa.PublicKey:
				return rsa.VerifyPKCS1v15(key, hash, sum, signature) == nil
			case ed25519.PublicKey:
				return hash == crypto.SHA512 &&
					(ed25519.Verify(key, message, signature) || ed25519.VerifyWithOptions(key, sum, signature, &ed25519.Options{Hash: hash}) == nil)
			}
			return false
		}
		if slices.ContainsFunc(keys, verifies) {
			return true
		}
	}
	return false
}
