package generated

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"text/template"

	"github.com/google/uuid"
	"golang.org/x/crypto/bcrypt"

	"github.com/topoform/topoform/render/internal/engine"
)

// functions replaces Sprig's random functions with versions whose results are remembered. They cannot call Sprig's own,
// which accept neither a seed nor a clock.
type functions struct {
	*Generator
	stack *engine.CallStack
}

// Functions returns the generator functions for one run of the engine.
func (g *Generator) Functions(stack *engine.CallStack) template.FuncMap {
	f := functions{g, stack}
	return template.FuncMap{
		"randAlphaNum": f.randAlphaNum, "randAlpha": f.randAlpha, "randNumeric": f.randNumeric, "randAscii": f.randASCII,
		"randBytes": f.randBytes, "randInt": f.randInt, "uuidv4": f.uuidv4, "shuffle": f.shuffle,
		"bcrypt": f.bcrypt, "htpasswd": f.htpasswd, "encryptAES": f.encryptAES,
		"genPrivateKey": f.genPrivateKey, "genCA": f.genCA, "genCAWithKey": f.genCAWithKey,
		"genSelfSignedCert": f.genSelfSignedCert, "genSelfSignedCertWithKey": f.genSelfSignedCertWithKey,
		"genSignedCert": f.genSignedCert, "genSignedCertWithKey": f.genSignedCertWithKey,
	}
}

const (
	digits  = "0123456789"
	letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

	// maxLength is the size of the largest Secret.
	maxLength = 1 << 20
)

var errTooLong = fmt.Errorf("the length is over the limit of %d", maxLength)

func (f functions) generateText(position engine.Call, function string, r recipe, text func(*rand.ChaCha8) (string, error)) (string, error) {
	r.produce = func(rng *rand.ChaCha8) (content Content, err error) {
		content.Text, err = text(rng)
		return content, err
	}
	c, err := f.generate(f.newCall(position, function), func(Content) recipe { return r })
	if err != nil {
		return "", err
	}
	return c.Text, nil
}

func (f functions) generateCharacters(site engine.Site, function, alphabet string, length int) (string, error) {
	if length > maxLength {
		return "", errTooLong
	}
	return f.generateText(f.stack.Call(site), fmt.Sprint(function, " ", length), recipe{}, func(rng *rand.ChaCha8) (string, error) {
		return randomText(rng, alphabet, length), nil
	})
}

func randomText(rng *rand.ChaCha8, alphabet string, length int) string {
	text, numbers := make([]byte, max(length, 0)), rand.New(rng) //nolint:gosec // ChaCha8 is strong.
	for i := range text {
		text[i] = alphabet[numbers.IntN(len(alphabet))]
	}
	return string(text)
}

func (f functions) randAlphaNum(site engine.Site, length int) (string, error) {
	return f.generateCharacters(site, "randAlphaNum", letters+digits, length)
}

func (f functions) randAlpha(site engine.Site, length int) (string, error) {
	return f.generateCharacters(site, "randAlpha", letters, length)
}

func (f functions) randNumeric(site engine.Site, length int) (string, error) {
	return f.generateCharacters(site, "randNumeric", digits, length)
}

// randASCII generates printable characters. In a probe it avoids symbols, which could break the YAML around them.
func (f functions) randASCII(site engine.Site, length int) (string, error) {
	if f.seed == probeSeed && !f.withSymbols {
		return f.generateCharacters(site, "randAscii", letters+digits, length)
	}
	return f.generateCharacters(site, "randAscii", letters+digits+" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", length)
}

// randBytes generates bytes, in base64.
func (f functions) randBytes(site engine.Site, length int) (string, error) {
	if length > maxLength {
		return "", errTooLong
	}
	return f.generateText(f.stack.Call(site), fmt.Sprint("randBytes ", length), recipe{}, func(rng *rand.ChaCha8) (string, error) {
		data := make([]byte, length)
		_, err := rng.Read(data)
		return base64.StdEncoding.EncodeToString(data), err
	})
}

// randInt generates a number from low up to, but not including, high.
func (f functions) randInt(site engine.Site, low, high int) (number int, err error) {
	inRange := func(v Content) bool {
		_, err := fmt.Sscanln(v.Text, &number)
		return err == nil && low <= number && number < high
	}
	text, err := f.generateText(f.stack.Call(site), "randInt", recipe{isCurrent: inRange, couldProduce: inRange}, func(rng *rand.ChaCha8) (string, error) {
		if high <= low {
			return "", errors.New("the range is empty")
		}
		return fmt.Sprint(low + rand.New(rng).IntN(high-low)), nil //nolint:gosec // ChaCha8 is strong.
	})
	if err == nil {
		_, err = fmt.Sscanln(text, &number)
	}
	return number, err
}

func (f functions) uuidv4(site engine.Site) (string, error) {
	return f.generateText(f.stack.Call(site), "uuidv4", recipe{}, func(rng *rand.ChaCha8) (string, error) {
		id, err := uuid.NewRandomFromReader(rng)
		return id.String(), err
	})
}

func (f functions) shuffle(site engine.Site, text string) (string, error) {
	return f.generateText(f.stack.Call(site), "shuffle", recipe{input: text, inputDigest: digest(text)}, func(rng *rand.ChaCha8) (string, error) {
		runes := []rune(text)
		rand.New(rng).Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] }) //nolint:gosec // ChaCha8 is strong.
		return string(runes), nil
	})
}

func (f functions) bcrypt(site engine.Site, password string) (string, error) {
	return f.generateHash(f.stack.Call(site), password)
}

func (f functions) generateHash(position engine.Call, password string) (string, error) {
	verifies := func(v Content) bool { return bcrypt.CompareHashAndPassword([]byte(v.Text), []byte(password)) == nil }
	return f.generateText(position, "bcrypt", saltedRecipe(verifies, password), func(rng *rand.ChaCha8) (string, error) {
		// The library accepts no salt, so a repeatable result is only text in the shape of a hash.
		if f.seed != "" {
			return "$2a$10$" + randomText(rng, letters+digits, 53), nil
		}
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
		if err != nil {
			return "failed to encrypt string with bcrypt: " + err.Error(), nil //nolint:nilerr // As Sprig does.
		}
		return string(hash), nil
	})
}

// htpasswd returns a line of an htpasswd file.
func (f functions) htpasswd(site engine.Site, user, password string) (string, error) {
	if strings.Contains(user, ":") {
		return "invalid username: " + user, nil
	}
	// Treat the user like the item of a range, so that each user's hash has its own origin.
	position := f.stack.Call(site)
	last := &position.Path[len(position.Path)-1]
	last.Turns = append(last.Turns, engine.Turn{Key: user, CurrentKey: user})
	hash, err := f.generateHash(position, password)
	return user + ":" + hash, err
}

// encryptAES encrypts text with AES-256 in CBC mode, and puts a random initialization vector before it.
func (f functions) encryptAES(site engine.Site, password, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	encrypt := func(vector []byte) (string, error) {
		var key [32]byte
		copy(key[:], password)
		block, err := aes.NewCipher(key[:])
		if err != nil {
			return "", err
		}
		padding := aes.BlockSize - len(text)%aes.BlockSize
		data := append([]byte(text), bytes.Repeat([]byte{byte(padding)}, padding)...)
		cipher.NewCBCEncrypter(block, vector).CryptBlocks(data, data)
		return base64.StdEncoding.EncodeToString(append(vector, data...)), nil
	}
	encrypts := func(v Content) bool {
		vector := make([]byte, aes.BlockSize)
		data, _ := base64.StdEncoding.DecodeString(v.Text)
		copy(vector, data)
		again, _ := encrypt(vector)
		return again == v.Text
	}
	return f.generateText(f.stack.Call(site), "encryptAES", saltedRecipe(encrypts, password, text), func(rng *rand.ChaCha8) (string, error) {
		vector := make([]byte, aes.BlockSize)
		_, _ = rng.Read(vector) // It never fails.
		return encrypt(vector)
	})
}

const saltedPrefix = "salted:"

// saltedRecipe stores a separate digest for each input, so that a rollback can tell which input was a generated value.
func saltedRecipe(couldProduce func(Content) bool, inputs ...string) recipe {
	digests := make([]string, len(inputs))
	for i, input := range inputs {
		digests[i] = digest(input)
	}
	return recipe{kind: saltedValue, input: strings.Join(inputs, "\n"), inputDigest: saltedPrefix + strings.Join(digests, ","), couldProduce: couldProduce}
}

func saltedInputs(inputDigest string) []string {
	return strings.Split(strings.TrimPrefix(inputDigest, saltedPrefix), ",")
}
