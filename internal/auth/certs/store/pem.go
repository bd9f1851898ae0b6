package store

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"
)

// A block is the part of a PEM text between a BEGIN line and its END line.
type block struct {
	label string
	der   []byte
	// legacy says that it is encrypted in the way that came before PKCS#8.
	legacy bool
}

// pemBlocks takes any white space for a line break, or none: in a properties file,
// PEM text has lost its lines. Package pem would skip it, and a damaged block too.
func pemBlocks(text []byte) (blocks []block, err error) {
	const dashes = "-----"
	for {
		_, rest, found := bytes.Cut(text, []byte(dashes+"BEGIN "))
		if !found {
			return blocks, nil
		}
		label, rest, _ := bytes.Cut(rest, []byte(dashes))
		body, rest, found := bytes.Cut(rest, []byte(dashes+"END "+string(label)+dashes))
		if !found {
			return nil, fmt.Errorf("PEM block %d has no END line: is it cut short?", len(blocks)+1)
		}
		b := block{label: string(label), legacy: bytes.Contains(body, []byte("DEK-Info:"))}
		if !b.legacy {
			if b.der, err = base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(body), nil)); err != nil {
				return nil, fmt.Errorf("PEM block %d is not valid base64", len(blocks)+1)
			}
		}
		blocks, text = append(blocks, b), rest
	}
}

func (c *contents) addPEM(text []byte) error {
	blocks, err := pemBlocks(text)
	if err != nil {
		return err
	}
	if len(blocks) == 0 {
		return errors.New("it holds no PEM text: if it is a JKS or PKCS12 store, set its type")
	}
	for _, b := range blocks {
		switch {
		case strings.HasSuffix(b.label, "CERTIFICATE"):
			err = c.addCertificate(b.der)
		case strings.HasSuffix(b.label, "PRIVATE KEY") && c.wantsKeys:
			err = c.addPEMKey(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *contents) addPEMKey(b block) error {
	switch {
	case len(c.keys) > 0:
		return errors.New("it holds more than one private key")
	case b.legacy:
		return errors.New("the private key is encrypted in OpenSSL's old way: convert it with openssl pkcs8 -topk8")
	case b.label == "ENCRYPTED PRIVATE KEY" && c.KeyPassword == "":
		return errors.New("the private key is encrypted: set ssl.key.password")
	case b.label == "ENCRYPTED PRIVATE KEY":
		key, err := pkcs8.ParsePKCS8PrivateKey(b.der, []byte(c.KeyPassword))
		if err != nil {
			return fmt.Errorf("ssl.key.password does not open the private key (%w); if it is right, encrypt the key again with openssl pkcs8 -topk8 -v2 aes256", err)
		}
		return c.addKey(key, nil)
	case b.label == "RSA PRIVATE KEY":
		return c.addKey(x509.ParsePKCS1PrivateKey(b.der))
	case b.label == "EC PRIVATE KEY":
		return c.addKey(x509.ParseECPrivateKey(b.der))
	}
	return c.addKey(x509.ParsePKCS8PrivateKey(b.der))
}
