package generated

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/client-go/util/keyutil"

	"github.com/topoform/topoform/render/internal/engine"
)

// genPrivateKey draws a key of the type rsa, dsa, ecdsa or ed25519.
func (f functions) genPrivateKey(site engine.Site, keyType string) (string, error) {
	keyType = cmp.Or(keyType, "rsa")
	isKey := func(v Content) bool { block, _ := pem.Decode([]byte(v.Text)); return block != nil }
	return f.text(f.stack.Call(site), "genPrivateKey "+keyType, recipe{kind: anchor, fits: isKey}, func(chance *rand.ChaCha8) (string, error) {
		if keyType == "rsa" || f.seed != "" {
			return encodeKey(f.newKey(chance, 4096))
		}
		return sprig.GenericFuncMap()["genPrivateKey"].(func(string) string)(keyType), nil
	})
}

// newKey returns an RSA key. rsa.GenerateKey cannot be seeded, so a repeatable key is Ed25519.
func (g *Generator) newKey(chance *rand.ChaCha8, bits int) crypto.Signer {
	if g.seed == "" {
		return g.keys.take(bits)
	}
	seed := make([]byte, ed25519.SeedSize)
	_, _ = chance.Read(seed) // It never fails.
	return ed25519.NewKeyFromSeed(seed)
}

// rsaKeys searches for several keys at once, by size. One takes longer than all else in a render, by an
// amount that is mostly luck, and a chart that draws one draws more.
type rsaKeys struct {
	mutex sync.Mutex
	found map[int]chan *rsa.PrivateKey
}

func (k *rsaKeys) take(bits int) *rsa.PrivateKey {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	searches := 1
	if k.found == nil {
		k.found = map[int]chan *rsa.PrivateKey{}
	}
	if k.found[bits] == nil {
		searches = min(runtime.GOMAXPROCS(0), 4)
		k.found[bits] = make(chan *rsa.PrivateKey, searches)
	}
	found := k.found[bits]
	for range searches {
		go func() {
			key, _ := rsa.GenerateKey(cryptorand.Reader, bits) // It fails only for a size under 1024.
			found <- key
		}()
	}
	return <-found
}

// encodeKey uses the forms that Sprig does.
func encodeKey(key crypto.Signer) (string, error) {
	switch key.(type) {
	case *rsa.PrivateKey, *ecdsa.PrivateKey:
		encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
		return string(encoded), err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der})), err
}

func parseKey(text string) (crypto.Signer, error) {
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(text))
	if signer, signs := key.(crypto.Signer); signs {
		return signer, nil
	}
	return nil, errors.New("the private key is not RSA, ECDSA or Ed25519 in PEM")
}

// belongs reports whether key is the certificate's.
func belongs(key crypto.Signer, certificate *x509.Certificate) bool {
	public, canCompare := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return canCompare && public.Equal(certificate.PublicKey)
}
