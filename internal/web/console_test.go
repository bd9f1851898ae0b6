package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
)

const (
	password = "secret"
	tail     = "GET /api/records?topic=t&from=live&count=1"
)

// startSecured has the users admin and alice, who may read the topic t.
func startSecured(t *testing.T, more map[string]string) (site, *kadm.Client) {
	settings := map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "sasl.admin.password": password,
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	}
	maps.Copy(settings, more)
	s := start(t, settings)
	_, admin := s.client(kgo.SASL(scram.Auth{User: "admin", Pass: password}.AsSha512Mechanism()))
	_, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password}})
	must(t, err)
	_, err = admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:alice").Topics("t").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	must(t, err)
	return s, admin
}

func login(user, password string) string {
	return fmt.Sprintf(`POST /api/login {"mechanism":"SCRAM-SHA-512","user":%q,"password":%q}`, user, password)
}

func (s site) as(user string) site {
	s.t.Helper()
	var key string
	must(s.t, json.Unmarshal([]byte(s.want(login(user, password), 200)), &key))
	return s.with(map[string]string{"Odradek-Session": key})
}

// stream returns the rest of one that has begun.
func (s site) stream(request string) io.ReadCloser {
	s.t.Helper()
	resp, err := s.open(request)
	must(s.t, err)
	lines := bufio.NewReader(resp.Body)
	if first, err := lines.ReadString('\n'); !strings.Contains(first, `"scanned"`) {
		s.t.Fatalf("%s begins with %q, %v", request, first, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{lines, resp.Body}
}

func TestWithoutALoginNothingIsToldOrDoneThoughAnotherListenerIsOpen(t *testing.T) {
	t.Parallel()
	s, _ := startSecured(t, map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0,PLAINTEXT://127.0.0.1:0", "inter.broker.listener.name": "PLAINTEXT",
		"super.users": "User:ANONYMOUS", "http.metrics.listen": freeAddr(t),
	})
	gone := s.as("admin")
	rest := gone.stream(tail)
	gone.want("POST /api/logout", 200)
	if text, err := io.ReadAll(rest); err != nil || !strings.Contains(string(text), "not logged in") {
		t.Errorf("a stream ends with %q, %v", text, err)
	}
	for _, visitor := range []site{s, gone, s.with(map[string]string{"Odradek-Session": "ANONYMOUS"})} {
		for path := range strings.FieldsSeq("cluster traffic disks node topics topic record records groups group moves transactions acls") {
			visitor.want("GET /api/"+path+"?name=t&topic=t&id=1", 401)
		}
		for path := range strings.FieldsSeq("topics produce resend plan-seek seek") {
			visitor.want("POST /api/"+path+" {}", 401)
		}
	}
	s.want("GET /metrics", 404, "only at http.metrics.listen")
	s.want(login("admin", "wrong"), 401, "refuses these credentials")
	s.want(login("", ""), 401, "not complete")
	s.want(`POST /api/login {"mechanism":"NONE"}`, 422, "SCRAM-SHA-512")
}

func TestAUserWhoseRightsDependOnItsHostIsNotLetIn(t *testing.T) {
	t.Parallel()
	s, admin := startSecured(t, nil)
	alice := s.as("alice")
	alice.want("GET /api/topics", 200, `"name":"t"`)
	_, err := admin.CreateACLs(t.Context(),
		kadm.NewACLs().Deny("User:*").DenyHosts("192.0.2.1").Topics("t").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	must(t, err)
	alice.want("GET /api/topics", 403, "ACLs name hosts")
	s.want(login("alice", password), 403, "ACLs name hosts")
	s.as("admin").want("GET /api/topics", 200)
}

func TestTrafficNamesOnlyTheTopicsThatAUserMayDescribe(t *testing.T) {
	t.Parallel()
	s, _ := startSecured(t, nil)
	admin := s.as("admin")
	admin.want(`POST /api/topics {"name":"hidden"}`, 200)
	for _, topic := range []string{"t", "hidden"} {
		admin.want("POST /api/produce?topic="+topic+` {"value":"v"}`, 200)
	}
	admin.want("GET /api/traffic", 200, `"t"`, `"hidden"`)
	if text := s.as("alice").want("GET /api/traffic", 200, `"t"`); strings.Contains(text, "hidden") {
		t.Error(text)
	}
}

func TestOverTLSTheConsoleNeverShowsTheNodesCertificate(t *testing.T) {
	t.Parallel()
	keys, trust, authority := filepath.Join(t.TempDir(), "node.pem"), filepath.Join(t.TempDir(), "ca.pem"), mint.New("authority")
	must(t, authority.Issue("node", "127.0.0.1").WriteFile(keys), authority.WriteFile(trust))
	startWith := func(protocol, clientAuth string) site {
		s := start(t, map[string]string{
			"listeners": protocol + "://127.0.0.1:0", "http.tls.listener": protocol, "ssl.client.auth": clientAuth, "sasl.admin.password": password,
			"ssl.keystore.type": "PEM", "ssl.keystore.location": keys, "ssl.truststore.type": "PEM", "ssl.truststore.location": trust,
		})
		s.url, s.tls = "https://"+s.node.HTTPAddr(), authority.ClientConfig(nil)
		return s
	}
	startWith("SASL_SSL", "none").as("admin").want("GET /api/topics", 200, `"name":"t"`)
	two := start(t, map[string]string{
		"listeners": "NODES://127.0.0.1:0,PEOPLE://127.0.0.1:0", "listener.security.protocol.map": "NODES:SASL_SSL,PEOPLE:SASL_SSL",
		"inter.broker.listener.name": "NODES", "listener.name.nodes.ssl.client.auth": "required", "sasl.admin.password": password,
		"ssl.keystore.type": "PEM", "ssl.keystore.location": keys, "ssl.truststore.type": "PEM", "ssl.truststore.location": trust,
	})
	two.as("admin").want("GET /api/topics", 200)
	for _, clientAuth := range []string{"required", "requested"} {
		startWith("SSL", clientAuth).want("GET /api/topics", 503, "add a listener with SASL")
	}
}

func TestBadRequestsGetTheirReason(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	s.want(`POST /api/produce?topic=t {"value":"`+strings.Repeat("x", 2<<20)+`"}`, 422, "MESSAGE_TOO_LARGE")
	s.want(`POST /api/produce?topic=t {"value":"`+strings.Repeat("x", 8<<20)+`"}`, 413, "at most 8.0 MiB")
	s.want(`POST /api/produce?topic=t {"value":"v","partition":2}`, 422, "no partition 2")
	s.want("GET /api/record?topic=t&partition=0&offset=5", 404, "no record at offset 5")
	s.want("GET /api/record?topic=t&partition=-1&offset=0", 400, "whole number")
	s.want("GET /api/records?topic=t&from=start&count=1001", 200, "from 1 to 1000")
	s.want("GET /api/records?topic=t&from=soon&count=1", 200, "want start, end")
	s.want("POST /api/seek {", 422, "JSON")
}

func TestALoginIsShort(t *testing.T) {
	t.Parallel()
	s, _ := startSecured(t, nil)
	s.want(login("alice", strings.Repeat("x", 64<<10)), 413, "64 KiB")
}

func TestOneUsersLoginsPushOutOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s, _ := startSecured(t, nil)
	admin, first := s.as("admin"), s.as("alice")
	for range 10 {
		s.as("alice")
	}
	first.want("GET /api/topics", 401)
	admin.want("GET /api/topics", 200)
}
