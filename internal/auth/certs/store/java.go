package store

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

var errPassword = errors.New("the store's password is wrong, or the file is damaged")

// addJava tells JKS from PKCS#12 by content, as Java does whichever type is set.
func (c *contents) addJava(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return c.addJKS(data)
	case bytes.HasPrefix(data, []byte{0xce, 0xce, 0xce, 0xce}):
		return errors.New("it is a JCEKS store: convert it with keytool -importkeystore -deststoretype PKCS12")
	case bytes.Contains(data, []byte("-----BEGIN ")):
		return errors.New("it is PEM text: set the store's type to PEM")
	case len(data) == 0:
		return errors.New("it is empty")
	}
	return c.addPKCS12(data)
}

func (c *contents) addJKS(data []byte) error {
	ks := keystore.New(keystore.WithOrderedAliases())
	switch err := ks.Load(bytes.NewReader(data), latin1(c.Password)); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return fmt.Errorf("the JKS store is damaged: %w", err)
	case c.Password != "" || c.wantsKeys: // without one, Java reads a trust store unchecked
		return errPassword
	}
	for _, alias := range ks.Aliases() {
		chain, err := ks.GetPrivateKeyEntryCertificateChain(alias)
		switch {
		case err != nil:
			var entry keystore.TrustedCertificateEntry
			entry, err = ks.GetTrustedCertificateEntry(alias)
			chain = []keystore.Certificate{entry.Certificate}
		case c.wantsKeys:
			err = c.addJKSKey(ks, alias)
		default:
			chain = chain[:min(len(chain), 1)] // Java trusts a key's own certificate, and not its issuers
		}
		for _, cert := range chain {
			err = cmp.Or(err, c.addCertificate(cert.Content))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *contents) addJKSKey(ks keystore.KeyStore, alias string) error {
	entry, err := ks.GetPrivateKeyEntry(alias, latin1(cmp.Or(c.KeyPassword, c.Password)))
	if err != nil {
		return fmt.Errorf("the key %.100q cannot be opened: give its password in ssl.key.password", alias)
	}
	return c.addKey(x509.ParsePKCS8PrivateKey(entry.PrivateKey))
}

// latin1 suits the library, which takes each byte for one of Java's characters.
func latin1(password string) (text []byte) {
	for _, r := range password {
		text = append(text, byte(r))
	}
	return text
}

func (c *contents) addPKCS12(data []byte) error {
	key, leaf, others, err := pkcs12.DecodeChain(data, c.Password)
	if err == nil {
		c.certs = append([]*x509.Certificate{leaf}, others...)
		return c.addKey(key, nil)
	}
	if trusted, trustErr := pkcs12.DecodeTrustStore(data, c.Password); trustErr == nil {
		c.certs = trusted
		return nil
	} else if !c.wantsKeys {
		err = trustErr
	}
	switch locked := errors.Is(err, pkcs12.ErrIncorrectPassword) || errors.Is(err, pkcs12.ErrDecryption); {
	case locked && c.Password == "" && !c.wantsKeys:
		return errors.New("the store has a password: set ssl.truststore.password")
	case locked:
		return errPassword
	case strings.Contains(err.Error(), "not marked as trusted"):
		return errors.New("its certificates lack Java's mark of trust, as those from openssl pkcs12 do: use keytool -importcert, or PEM")
	}
	// An error of package asn1 prints a whole structure.
	return fmt.Errorf("it is not a JKS store, nor one of PKCS#12 with at most one key: %.100s", err.Error())
}
