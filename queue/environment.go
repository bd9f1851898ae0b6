package queue

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// readEnvironment fills in the connection's settings that the code has left out.
func (c *Config) readEnvironment(f *faults) {
	if len(c.Brokers) == 0 {
		c.Brokers = strings.FieldsFunc(os.Getenv("KAFKA_BROKERS"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	c.ClientID = cmp.Or(c.ClientID, variable("KAFKA_CLIENT_ID"))
	if c.TLS == nil {
		c.TLS = environmentTLS(f)
	}
	if c.SASL == nil {
		c.SASL = environmentSASL(f)
	}
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func flag(f *faults, name string) (value, set bool) {
	text := variable(name)
	value, err := strconv.ParseBool(cmp.Or(text, "false"))
	f.addIf(err != nil, "$%s is %q: want true or false", name, text)
	return value, text != "" && err == nil
}

func environmentTLS(f *faults) *tls.Config {
	on, chosen := flag(f, "KAFKA_TLS")
	insecure, _ := flag(f, "KAFKA_TLS_INSECURE")
	authority, certificate, key := variable("KAFKA_TLS_CA_CERT_PATH"), variable("KAFKA_TLS_CERT_PATH"), variable("KAFKA_TLS_KEY_PATH")
	config := &tls.Config{ServerName: variable("KAFKA_TLS_SERVER_NAME"), InsecureSkipVerify: insecure} //nolint:gosec // the user's choice
	implied := insecure || cmp.Or(authority, certificate, key, config.ServerName) != ""
	f.addIf(implied && chosen && !on, "$KAFKA_TLS is false, and other KAFKA_TLS_ variables are set: unset it or them")
	if !on && !implied {
		return nil
	}
	if authority != "" {
		pem, err := os.ReadFile(authority)
		f.addIf(err != nil, "$KAFKA_TLS_CA_CERT_PATH: %w", err)
		config.RootCAs = x509.NewCertPool()
		f.addIf(err == nil && !config.RootCAs.AppendCertsFromPEM(pem), "$KAFKA_TLS_CA_CERT_PATH: %q has no certificate in PEM form", authority)
	}
	if certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		f.addIf(err != nil, "$KAFKA_TLS_CERT_PATH and $KAFKA_TLS_KEY_PATH: %w", err)
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

func environmentSASL(f *faults) sasl.Mechanism {
	mechanism, user, password := variable("KAFKA_SASL_MECHANISM"), variable("KAFKA_USERNAME"), os.Getenv("KAFKA_PASSWORD")
	if cmp.Or(mechanism, user, password) == "" {
		return nil
	}
	f.addIf(user == "" || password == "", "a login needs both $KAFKA_USERNAME and $KAFKA_PASSWORD")
	switch strings.ToUpper(mechanism) {
	case "", "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	f.addIf(true, "$KAFKA_SASL_MECHANISM is %q: want PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or set SASL in code", mechanism)
	return nil
}
