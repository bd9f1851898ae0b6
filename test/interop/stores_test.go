//go:build interop

package interop

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/test/kafka"
)

// storeTypes are Java's. Each has a listener of its name, with stores of that type.
var storeTypes = []string{"JKS", "PKCS12"}

const storePassword = "changeit"

func keyStore(storeType string) string   { return "keys." + storeType }
func trustStore(storeType string) string { return "trust." + storeType }

// makeStores has keytool make an authority, and stores of each type with a certificate
// that it has signed. They serve both the brokers and the Java client.
func (s *securedCluster) makeStores(t *testing.T) {
	t.Helper()
	const work = " -keystore work -storepass " + storePassword
	steps := []string{
		"-genkeypair -alias authority -keyalg EC -dname CN=keytool -ext bc:c" + work,
		"-genkeypair -alias holder -signer authority -keyalg RSA -keysize 2048 -ext san=ip:127.0.0.1 -dname CN=" + users[byCertificate] + ",O=Odradek" + work,
		"-exportcert -alias authority -file authority.der" + work,
	}
	for _, storeType := range storeTypes {
		into := " -deststoretype " + storeType + " -deststorepass " + storePassword + " -destkeystore "
		steps = append(steps,
			"-importkeystore -srcalias holder -srckeystore work -srcstorepass "+storePassword+into+keyStore(storeType),
			"-importcert -noprompt -file authority.der"+into+trustStore(storeType))
	}
	keytool := filepath.Join(filepath.Dir(kafka.Java()), "keytool")
	for _, step := range steps {
		cmd := exec.CommandContext(bounded(t), keytool, strings.Fields("-J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC "+step)...)
		cmd.Dir = s.dir
		output(t, cmd)
	}
}

func (s *securedCluster) storeSettings() map[string]string {
	settings := map[string]string{}
	for _, storeType := range storeTypes {
		settings[onListener(storeType, "ssl.client.auth")] = "required"
		for prefix, file := range map[string]string{"ssl.keystore": keyStore(storeType), "ssl.truststore": trustStore(storeType)} {
			settings[onListener(storeType, prefix+".type")] = storeType
			settings[onListener(storeType, prefix+".location")] = s.path(file)
			settings[onListener(storeType, prefix+".password")] = storePassword
		}
	}
	return settings
}

// storeLogin is a login by certificate, with the stores of a type at both ends.
func (s *securedCluster) storeLogin(t *testing.T, storeType string) login {
	t.Helper()
	l := s.login(t, byCertificate)
	l.server, l.stores, l.password = s.address(storeType), storeType, storePassword
	l.authority, l.identity = s.path(trustStore(storeType)), s.path(keyStore(storeType))
	return l
}
