package store

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/internal/config"
)

// The stores that Java's keytool makes are read in test/interop.

const password = "S3cr3t-ä"

var (
	root   = mint.New("root")
	id     = root.Intermediate("between").Issue("broker")
	issuer = must(x509.ParseCertificate(id.Certificate.Certificate[1]))

	asPEM  = config.Store{PEM: true}
	asJava = config.Store{Password: password}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func jks(keyPassword string) []byte {
	ks, file := keystore.New(), new(bytes.Buffer)
	chain := []keystore.Certificate{{Type: "X509", Content: id.Certificate.Leaf.Raw}, {Type: "X509", Content: issuer.Raw}}
	if keyPassword == "" {
		must(0, ks.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: chain[1]}))
	} else {
		entry := keystore.PrivateKeyEntry{PrivateKey: must(x509.MarshalPKCS8PrivateKey(id.Certificate.PrivateKey)), CertificateChain: chain}
		must(0, ks.SetPrivateKeyEntry("key", entry, latin1(keyPassword)))
	}
	must(0, ks.Store(file, latin1(password)))
	return file.Bytes()
}

func p12(encoder *pkcs12.Encoder) []byte {
	return must(encoder.WithIterations(1).Encode(id.Certificate.PrivateKey, id.Certificate.Leaf, []*x509.Certificate{issuer}, password))
}

func withKey(label string, der []byte) []byte {
	return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}), id.ChainPEM())
}

func encryptedKey() []byte {
	opts := pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 1, HMACHash: pkcs8.DefaultOpts.KDFOpts.(pkcs8.PBKDF2Opts).HMACHash}}
	return must(pkcs8.MarshalPrivateKey(id.Certificate.PrivateKey, []byte(password), &opts))
}

type sample struct {
	data     []byte
	settings config.Store
}

func keyStores() map[string]sample {
	return map[string]sample{
		"PEM":              {id.PEM(), asPEM},
		"PEM from Notepad": {slices.Concat([]byte("\ufeffBag Attributes\r\n"), bytes.ReplaceAll(id.PEM(), []byte("\n"), []byte(" \r\n"))), asPEM},
		"PEM on one line":  {bytes.ReplaceAll(id.PEM(), []byte("\n"), nil), asPEM},
		"PEM in disorder":  {slices.Concat(mint.New("other").PEM(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Raw}), id.ChainPEM(), id.KeyPEM()), asPEM},
		"PEM of SEC 1":     {withKey("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(id.Certificate.PrivateKey.(*ecdsa.PrivateKey)))), asPEM},
		"PEM, encrypted":   {withKey("ENCRYPTED PRIVATE KEY", encryptedKey()), config.Store{PEM: true, KeyPassword: password}},
		"JKS":              {jks(password), asJava},
		"JKS, two locks":   {jks("another"), config.Store{Password: password, KeyPassword: "another"}},
		"PKCS12":           {p12(pkcs12.Modern), asJava},
		"PKCS12, old":      {p12(pkcs12.LegacyRC2), asJava},
	}
}

func TestEveryFormOfKeyStoreGivesTheKeyAndItsChain(t *testing.T) {
	for name, s := range keyStores() {
		pairs, err := Keys(s.data, s.settings)
		if err != nil || len(pairs) != 1 || !reflect.DeepEqual(pairs[0].Certificate, id.Certificate.Certificate) {
			t.Errorf("%s: got %d pairs, %v", name, len(pairs), err)
		}
	}
}

func TestEveryFormOfTrustStoreGivesItsCertificates(t *testing.T) {
	for name, test := range map[string]struct {
		sample
		want []*x509.Certificate
	}{
		"PEM":                  {sample{id.PEM(), asPEM}, []*x509.Certificate{id.Certificate.Leaf, issuer}},
		"JKS":                  {sample{jks(""), asJava}, []*x509.Certificate{issuer}},
		"JKS with no password": {sample{jks(""), config.Store{}}, []*x509.Certificate{issuer}},
		"JKS that holds a key": {sample{jks("unknown"), asJava}, []*x509.Certificate{id.Certificate.Leaf}},
		"PKCS12":               {sample{must(pkcs12.Modern.WithIterations(1).EncodeTrustStore([]*x509.Certificate{issuer}, password)), asJava}, []*x509.Certificate{issuer}},
	} {
		if got, err := Trusted(test.data, test.settings); err != nil || !slices.EqualFunc(got, test.want, (*x509.Certificate).Equal) {
			t.Errorf("%s: got %d certificates, %v", name, len(got), err)
		}
	}
}

func TestABadKeyStoreIsRefusedWithItsCause(t *testing.T) {
	wrong := config.Store{Password: "wrong"}
	for _, test := range []struct {
		sample
		want string
	}{
		{sample{slices.Concat(id.KeyPEM(), root.Issue("other").ChainPEM()), asPEM}, "does not match the certificate"},
		{sample{id.ChainPEM(), asPEM}, "no private key"},
		{sample{id.KeyPEM(), asPEM}, "no certificate"},
		{sample{id.PEM()[:400], asPEM}, "cut short"},
		{sample{withKey("ENCRYPTED PRIVATE KEY", encryptedKey()), asPEM}, "set ssl.key.password"},
		{sample{withKey("ENCRYPTED PRIVATE KEY", encryptedKey()), config.Store{PEM: true, KeyPassword: "wrong"}}, "does not open"},
		{sample{jks(password), asPEM}, "set its type"},
		{sample{id.PEM(), asJava}, "type to PEM"},
		{sample{jks(password), wrong}, "password is wrong"},
		{sample{p12(pkcs12.Modern), wrong}, "password is wrong"},
		{sample{jks("another"), asJava}, "ssl.key.password"},
		{sample{jks(password)[:100], asJava}, "damaged"},
		{sample{jks(""), asJava}, "no private key"},
		{sample{nil, asJava}, "empty"},
		{sample{[]byte("text"), asJava}, "not a JKS store"},
	} {
		if _, err := Keys(test.data, test.settings); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestABadTrustStoreIsRefusedWithItsRemedy(t *testing.T) {
	marked := must(pkcs12.Modern.WithIterations(1).EncodeTrustStore([]*x509.Certificate{issuer}, password))
	// Java's mark of trust is an attribute. This store has another in its place, and no MAC to spoil.
	mark := []byte{0x60, 0x86, 0x48, 0x01, 0x86, 0xf9, 0x66, 0xad, 0xca, 0x7b, 0x01, 0x01}
	unmarked := bytes.Replace(must(pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{issuer}, "")), mark, append(mark[:11:11], 2), 1)
	for want, data := range map[string][]byte{"set ssl.truststore.password": marked, "keytool -importcert": unmarked} {
		if _, err := Trusted(data, config.Store{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzAStoreGivesAKeyOrAnError(f *testing.F) {
	for _, s := range keyStores() {
		f.Add(s.data, s.settings.PEM)
	}
	f.Fuzz(func(t *testing.T, data []byte, isPEM bool) {
		if pairs, err := Keys(data, config.Store{PEM: isPEM, Password: password, KeyPassword: password}); err == nil && len(pairs) == 0 {
			t.Error("there is neither")
		}
	})
}
