package expr

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"slices"
	"strings"
	"unsafe"
)

func digest(h hash.Hash, data string) string {
	h.Write(unsafe.Slice(unsafe.StringData(data), len(data)))
	return hex.EncodeToString(h.Sum(nil))
}

func digestWith(newHash func() hash.Hash) func(*call) *Expr {
	return func(c *call) *Expr {
		return strict(stringType, total1(func(data string) string { return digest(newHash(), data) }), c.arg(0, binaryType))
	}
}

var (
	sha2Hashes  = map[int64]func() hash.Hash{0: sha256.New, 224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New}
	errSha2Bits = errors.New("sha2 takes 224, 256, 384 or 512 bits, or 0 for 256")
)

func bindSha2(c *call) *Expr {
	bits := c.arg(1, intType)
	if fixed, ok := constantOf[int64](bits); ok && sha2Hashes[fixed] == nil {
		return c.fail(bits, "%v", errSha2Bits)
	}
	return strict(stringType, map2(func(data string, bits int64) (string, error) {
		newHash := sha2Hashes[bits]
		if newHash == nil {
			return "", errSha2Bits
		}
		return digest(newHash(), data), nil
	}), c.arg(0, binaryType), bits)
}

// mimeLine is the length at which Spark breaks the lines of base64.
const mimeLine = 76

func bindBase64(c *call) *Expr {
	return strict(stringType, total1(func(data string) string {
		encoded := base64.StdEncoding.AppendEncode(nil, []byte(data))
		return string(bytes.Join(slices.Collect(slices.Chunk(encoded, mimeLine)), []byte("\r\n")))
	}), c.arg(0, binaryType))
}

func bindUnbase64(c *call) *Expr { return strict(binaryType, map1(decodeBase64), c.arg(0, stringType)) }

var errNotBase64 = errors.New("the text is not base64")

func onlyBase64(text string) string {
	return strings.Map(func(c rune) rune {
		if c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '/' && c <= '9' || c == '+' {
			return c
		}
		return -1
	}, text)
}

// decodeBase64 ignores characters outside the alphabet, as MIME asks. Padding may be left out, but not be wrong.
func decodeBase64(text string) (string, error) {
	body, tail, padded := strings.Cut(text, "=")
	body = onlyBase64(body)
	rightPadding := len(body)%4 == 3 || len(body)%4 == 2 && strings.HasPrefix(tail, "=")
	data, err := base64.RawStdEncoding.DecodeString(body)
	if err != nil || padded && !rightPadding || onlyBase64(tail) != "" {
		return "", errNotBase64
	}
	return string(data), nil
}
