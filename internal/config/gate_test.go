package config

import (
	"crypto/tls"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

const jaasOfPlain = "listener.name.out.plain.sasl.jaas.config=" + plainModule + " required "

// guarded has a plaintext listener for nodes, and one for clients with that protocol.
func guarded(protocol string, pairs ...string) Sources {
	if strings.HasSuffix(protocol, "SSL") {
		pairs = append([]string{"ssl.keystore.location=/keys", "ssl.keystore.password=" + hushed}, pairs...)
	}
	return Sources{Set: slices.Concat([]string{
		"listeners=OUT://localhost:1,IN://localhost:2", "inter.broker.listener.name=IN", "listener.security.protocol.map=IN:PLAINTEXT,OUT:" + protocol,
	}, pairs)}
}

func firstGate(t *testing.T, src Sources) Gate {
	t.Helper()
	b, _ := mustLoad(t, src)
	gates, err := b.Live(Dynamic{}).Gates()
	expect(t, "error", err, nil)
	return gates[0]
}

func TestJAASIsReadAsPeopleWriteIt(t *testing.T) {
	for options, want := range map[string]map[string]string{
		`user_a="1" user_b='2';`:                      {"a": "1", "b": "2"},
		"\r\n\tuser_a = word /* c */ // user_b=x\n ;": {"a": "word"},
		`"user_a@b c"="q\"\\; //=\101";`:              {"a@b c": `q"\; //=A`},
		`username="n" password="p";`:                  {},
	} {
		expect(t, options, firstGate(t, guarded("SASL_PLAINTEXT", "sasl.enabled.mechanisms=plain", jaasOfPlain+options)).SASL.PlainUsers, want)
	}
}

func TestAJAASFileGivesAListenerItsOwnSectionFirst(t *testing.T) {
	module := plainModule + " required\r\n"
	path := writeFile(t, "\ufeffKafkaServer {\r\n"+module+`user_all="1";`+"\r\n};\r\nout.KafkaServer { "+module+`user_own="${pw}"; };`)
	src := guarded("SASL_PLAINTEXT", "sasl.enabled.mechanisms=PLAIN")
	src.Env = []string{"KAFKA_OPTS=-Dpw=2 -Djava.security.auth.login.config=" + path}
	expect(t, "users", firstGate(t, src).SASL.PlainUsers, map[string]string{"own": "2"})
	src.Env = []string{"KAFKA_OPTS=-Djava.security.auth.login.config=" + path}
	expectFault(t, src, "user_own", "no -D")
}

func TestOneSettingMakesAnAdministratorAsWhomNodesLogIn(t *testing.T) {
	src := guarded("SASL_PLAINTEXT", "sasl.admin.password="+hushed, "inter.broker.listener.name=OUT", authorizerKey+"="+standardAuthorizer)
	g := firstGate(t, src)
	expect(t, "mechanisms", g.SASL.Mechanisms, []string{ScramSHA256, ScramSHA512})
	expect(t, "users", g.SASL.ScramUsers, map[string]string{"admin": hushed})
	expect(t, "login", g.Login, &Login{Mechanism: ScramSHA256, Username: "admin", Password: hushed})
	b, _ := mustLoad(t, src)
	expect(t, "super users", b.Authorization.SuperUsers, []string{"User:admin"})
}

func TestAListenerWithSASLAsksForCertificatesOnlyUnderItsOwnPrefix(t *testing.T) {
	const admin = "sasl.admin.password=" + hushed
	expect(t, "SSL", firstGate(t, guarded("SSL", "ssl.client.auth=required")).TLS.ClientAuth, tls.RequireAndVerifyClientCert)
	expect(t, "SASL_SSL", firstGate(t, guarded("SASL_SSL", admin, "ssl.client.auth=required")).TLS.ClientAuth, tls.NoClientCert)
	expect(t, "its own", firstGate(t, guarded("SASL_SSL", admin, "listener.name.OUT.ssl.client.auth=required")).TLS.ClientAuth, tls.RequireAndVerifyClientCert)
}

// Such a name has passed none of the checks on the setting that it looks like.
func TestANameThatIsUnknownHasNoEffectOnAListener(t *testing.T) {
	b, _ := mustLoad(t, guarded("SSL", "ssl.client.auth=required"))
	gates, err := b.Live(Dynamic{Cluster: overrides("Listener.Name.out.ssl.client.auth=none")}).Gates()
	expect(t, "error", err, nil)
	expect(t, "client auth", gates[0].TLS.ClientAuth, tls.RequireAndVerifyClientCert)
}

func TestOneNodesSecurityIsNotJudgedByTheStaticSettingsOfAnother(t *testing.T) {
	controller, _ := mustLoad(t, guarded("SSL", "ssl.keystore.type=PEM", "ssl.keystore.password="))
	expect(t, "error", controller.Live(Dynamic{}).CheckBroker(overrides("listener.name.out.ssl.keystore.password=x"), false), nil)
}

func TestSecurityThatCannotWorkStopsTheStartAndQuotesNoSecret(t *testing.T) {
	const plain, bearer = "sasl.enabled.mechanisms=PLAIN", "sasl.enabled.mechanisms=OAUTHBEARER"
	for want, src := range map[string]Sources{
		"no Kerberos":             guarded("SASL_PLAINTEXT"),
		"is not a mechanism":      guarded("SASL_PLAINTEXT", "sasl.enabled.mechanisms=SCRAM"),
		"PLAIN has no users":      guarded("SASL_PLAINTEXT", plain),
		"want ; at the end":       guarded("SASL_PLAINTEXT", plain, jaasOfPlain+"user_a="+hushed),
		"quote is not closed":     guarded("SASL_PLAINTEXT", plain, jaasOfPlain+`user_a="`+hushed+";"),
		"different passwords":     guarded("SASL_PLAINTEXT", plain, jaasOfPlain+"user_admin="+hushed+";", "sasl.admin.password=other"),
		"Java plug-ins":           guarded("SASL_PLAINTEXT", plain, "sasl.jaas.config=com.example.Module required password="+hushed+";"),
		"takes unsigned tokens":   guarded("SASL_PLAINTEXT", bearer),
		"want https://":           guarded("SASL_PLAINTEXT", bearer, keysURLKey+"=ftp://u:"+hushed+"@h/"),
		"expected.audience":       guarded("SASL_PLAINTEXT", bearer, keysURLKey+"=file:///k"),
		"config.providers":        guarded("SASL_PLAINTEXT", plain, jaasOfPlain+`user_a="${env:PASSWORD}";`),
		"TLS needs a key":         guarded("SSL", "ssl.keystore.location=", "ssl.keystore.password="),
		"a PEM store has no":      guarded("SSL", "ssl.keystore.type=PEM"),
		"want JKS, PKCS12 or PEM": guarded("SSL", "ssl.keystore.type=BKS"),
		"add TLSv1.2":             guarded("SSL", "ssl.enabled.protocols=TLSv1.1"),
		"has no suite":            guarded("SSL", "ssl.cipher.suites=TLS_RSA_WITH_RC4_128_SHA"),
		"write User:alice":        guarded("PLAINTEXT", authorizerKey+"="+standardAuthorizer, "super.users=alice"),
		"for ACLs, set it to":     guarded("PLAINTEXT", authorizerKey+"=kafka.security.authorizer.AclAuthorizer", "super.users=User:a"),
		"want HOST:COUNT":         guarded("PLAINTEXT", "max.connections.per.ip.overrides=10.0.0.0/8:5"),
	} {
		if _, _, err := Load(src); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), hushed) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSecurityThatHasNoEffectIsWarnedOf(t *testing.T) {
	for pair, want := range map[string]string{
		"super.users=User:a":                           "every client may do everything",
		"ssl.keystore.location=/keys":                  "no listener's protocol",
		"listener.name.out.ssl.client.auth=required":   "the protocol of OUT is PLAINTEXT",
		"listener.name.other.ssl.client.auth=required": "no listener of that name",
		"listener.name.out.max.connections.per.ip=1":   "cannot be set for one listener",
		authorizerKey + "=" + standardAuthorizer:       "no super user",
	} {
		_, notices := mustLoad(t, guarded("PLAINTEXT", pair))
		expectWords(t, lines(notices, slog.LevelWarn), want)
	}
}
