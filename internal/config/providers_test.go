package config

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const hushed = "S3cr3t"

// withProviders declares all three, and gives each a secret. DIR in a pair stands for their directory.
func withProviders(t *testing.T, pairs ...string) Sources {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"plain":      hushed,
		"edited":     "\ufeff" + hushed + "\r\n",
		"nested":     "${env:ODRADEK_TEST_SECRET}",
		"properties": "\ufeff# secrets\r\nkey=old\r\nkey = S3c\\\r\n  r3t\r\ncount=7\r\n",
		"broken":     "key=" + hushed + `\u12`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("ODRADEK_TEST_SECRET", hushed)
	pairs = slices.Concat([]string{
		"config.providers=env, dir,file",
		"config.providers.env.class=" + providersPackage + "EnvVarConfigProvider",
		"config.providers.dir.class=" + providersPackage + "DirectoryConfigProvider",
		"config.providers.file.class=" + providersPackage + "FileConfigProvider",
	}, pairs)
	for i := range pairs {
		pairs[i] = strings.ReplaceAll(pairs[i], "DIR", dir)
	}
	return Sources{Set: pairs}
}

func TestProvidersFillInValues(t *testing.T) {
	for given, want := range map[string]string{
		"${env:ODRADEK_TEST_SECRET}":                   hushed,
		"${env::ODRADEK_TEST_SECRET}":                  hushed,
		"${dir:DIR:plain}":                             hushed,
		"${dir:DIR:edited}":                            hushed,
		"${file:DIR/properties:key}":                   hushed,
		"a${dir:DIR:plain}b${file:DIR/properties:key}": "a" + hushed + "b" + hushed,
		"${dir:DIR:nested}":                            "${env:ODRADEK_TEST_SECRET}",
		"pa$$word{}":                                   "pa$$word{}",
	} {
		b, _ := mustLoad(t, withProviders(t, "ssl.key.password="+given,
			"config.providers.dir.param.allowed.paths=/nowhere,DIR", "config.providers.env.param.allowlist.pattern=ODRADEK_.*"))
		expect(t, given, b.value("ssl.key.password"), want)
	}
	b, notices := mustLoad(t, withProviders(t, "num.partitions=${file:DIR/properties:count}"))
	expect(t, "partitions", b.TopicDefaults.Partitions, 7)
	expect(t, "notices", notices, nil)
}

func TestAVariableWithNoValueStopsTheStart(t *testing.T) {
	for pairs, words := range map[string]string{
		"${env:ODRADEK_TEST_UNSET}":   "the variable is not set",
		"${env:path:NAME}":            "want ${NAME:VARIABLE}",
		"${dir:DIR:absent}":           "no such file",
		"${dir:DIR:../plain}":         "the name of a file in that directory",
		"${dir:plain}":                "want ${NAME:PATH:KEY}",
		"${file:DIR/properties:typo}": "no such key",
		"${file:DIR/broken:key}":      "broken:1: want key=value",
		"${vault:" + hushed + "}":     "names none of config.providers",
		"${" + hushed + "}":           "names none of config.providers",
		"${env}":                      "names none of config.providers",

		"${env:ODRADEK_TEST_SECRET} config.providers.env.param.allowlist.pattern=ODRADEK": "does not match",
		"${env:ODRADEK_TEST_SECRET} config.providers.env.param.allowlist.pattern=(":       "allowlist.pattern: error parsing",
		"${dir:DIR/sub/..:plain} config.providers.dir.param.allowed.paths=DIR/sub":        "outside the provider's allowed.paths",
		"${file:DIR/properties:key} config.providers.file.param.allowed.paths=DIR/proper": "outside the provider's allowed.paths",
	} {
		for _, name := range []string{"ssl.key.password", "listener.name.a.plain.sasl.jaas.config"} {
			src := withProviders(t, strings.Fields(name+"="+pairs)...)
			expectFault(t, src, name+" (--set): ", words)
			if _, _, err := Load(src); err != nil && strings.Contains(err.Error(), hushed) {
				t.Errorf("the error shows the secret: %v", err)
			}
		}
	}
}

func TestAProviderNeedsAKnownClass(t *testing.T) {
	expectFault(t, Sources{Set: []string{"config.providers=vault"}}, "set config.providers.vault.class")
	expectFault(t, Sources{Set: []string{"config.providers=vault", "config.providers.vault.class=com.example.Vault"}},
		"config.providers.vault.class (--set): cannot be honoured")
	_, notices := mustLoad(t, withProviders(t, "config.providers.dir.param.allowed.path=/run"))
	expectWords(t, lines(notices, slog.LevelWarn), "config.providers.dir.param.allowed.path (--set): setting has no effect")
}

func TestAnAlteredSecretMayHaveNoVariable(t *testing.T) {
	err := withSet(t).Live(Dynamic{}).CheckBroker(map[string]string{"listener.name.a.ssl.key.password": "${env:HOME}"}, false)
	if err == nil || !strings.Contains(err.Error(), "give the value itself") {
		t.Errorf("got %v", err)
	}
}
