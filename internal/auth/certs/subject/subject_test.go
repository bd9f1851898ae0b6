package subject

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"strings"
	"testing"
)

func TestANameIsSpelledAsJavaSpellsIt(t *testing.T) {
	of := func(value any, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oid, Value: value}
	}
	cn := func(value any) pkix.AttributeTypeAndValue { return of(value, 2, 5, 4, 3) }
	for want, name := range map[string]pkix.RDNSequence{
		"":                     {},
		"C=CZ,CN=a,O=Größe":    {{of("Größe", 2, 5, 4, 10)}, {cn("a")}, {of("CZ", 2, 5, 4, 6)}},
		"CN=a+OU=b":            {{cn("a"), of("b", 2, 5, 4, 11)}},
		`CN=a\,OU\=admins\+\#`: {{cn("a,OU=admins+#")}},
		`CN=\ a b\ \ ,CN=c`:    {{cn("c")}, {cn(" a b  ")}},
		"CN=é":                 {{cn(asn1.RawValue{Tag: asn1.TagBMPString, Bytes: []byte{0, 0xe9}})}},

		"1.2.840.113549.1.9.1=#1603614062": {{of(asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte("a@b")}, 1, 2, 840, 113549, 1, 9, 1)}},
	} {
		der, err := asn1.Marshal(name)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Name(der); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestTheFirstRuleThatMatchesAWholeSubjectNamesTheUser(t *testing.T) {
	const subject, refused = "CN=Duke,OU=a/b,O=Sun", "(refused)"
	for text, want := range map[string]string{
		"DEFAULT":                 subject,
		"":                        refused,
		"RULE:CN=(Duke)/$1/":      refused,
		"RULE:^CN=(.*?),.*$/$1/L": "duke",
		"RULE:x/y/ ,\n RULE:^CN=(.*?),.*$/$1@x/U,": "DUKE@X",
		"RULE:x/y/,DEFAULT,RULE:.*/z/":             subject,
		`RULE:^.*OU=(a\/b),O=(.*)$/$2\/$1\$/`:      "Sun/a/b$",
		"RULE:^CN=(?<cn>[^,]*).*$/${cn}x$1x/":      "DukexDukex",
		"RULE:^CN=(D).*$/$12-$4/":                  "D2-$4",
		"RULE:.*/x/":                               "xx",
		"RULE:(.*)/<$1>/":                          "<" + subject + "><>",
		"RULE:^.*$/x/":                             "x",
	} {
		rules, err := ParseRules(text)
		got, ok := rules.Apply(subject)
		if !ok {
			got = refused
		}
		if got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestABadRuleIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"default":                   "is not a rule",
		"RULE:a/b":                  "is not a rule",
		"RULE:a/b/X":                "is not a rule",
		"DEFAULT,RULE:(?!admin)/b/": "rule 2: error parsing regexp",
		"RULE:(a)/$x/":              "names no group",
	} {
		if _, err := ParseRules(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRulesAndNamesNeverPanic(f *testing.F) {
	f.Add(`RULE:^CN=(.*?),?\b$/$1\$${0}/L,RULE:|.*/é/`, []byte("0\x0c1\n0\x08\x06\x03U\x04\x03\x13\x01a"))
	f.Fuzz(func(t *testing.T, text string, der []byte) {
		name, _ := Name(der)
		rules, err := ParseRules(text)
		if _, ok := append(rules, rule{}).Apply(name); !ok {
			t.Errorf("DEFAULT does not apply after %q, %v", text, err)
		}
	})
}
