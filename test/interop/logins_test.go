//go:build interop

package interop

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// visitPause lies between the records of a visit.
const visitPause = 50 * time.Millisecond

// A login is all that a client needs to visit a topic.
type login struct {
	server, topic string
	// records is how many to write, at least.
	records int
	// authority is the path of what the client trusts, and identity, if set, that of its key and certificate.
	authority, identity string
	// mechanism is empty for TLS alone. The password of OAUTHBEARER is the token.
	mechanism, user, password string
	// endpoint is where a client that fetches its own token gets it, for the user and password.
	endpoint string

	// handshake is the version of SaslHandshake, which only sarama lets one choose.
	handshake int
	// stores is the type of authority and identity. Only Java has any but PEM, which password opens.
	stores string
	// renewals has Java write on until its producer and its consumer have each
	// logged in again that often on an open connection.
	renewals int
}

// String gives NAME=VALUE for each field, apart by tabs.
func (l login) String() string {
	return strings.Join([]string{
		"server=" + l.server, "topic=" + l.topic, fmt.Sprint("records=", l.records),
		"authority=" + l.authority, "identity=" + l.identity,
		"mechanism=" + l.mechanism, "user=" + l.user, "password=" + l.password, "endpoint=" + l.endpoint,
		fmt.Sprint("handshake=", l.handshake), "stores=" + l.stores, fmt.Sprint("renewals=", l.renewals),
	}, "\t")
}

// A visitor does what a program's visit does for one login, and returns the values that it has read.
type visitor func(t *testing.T, l login) ([]string, error)

// visitor starts a process, which makes every visit of a test.
func (run program) visitor(t *testing.T) visitor {
	t.Helper()
	d := startDialogue(t, run(bounded(t), "visit"))
	return func(t *testing.T, l login) ([]string, error) {
		t.Helper()
		answer := d.ask(t, l.String())
		if values, ok := strings.CutPrefix(answer, "read "); ok {
			return strings.Fields(values), nil
		}
		return nil, errors.New(answer)
	}
}

func (s *securedCluster) address(listener string) string { return s.Nodes[0].Listeners[listener] }

// login returns one that is to succeed, with a topic of its own.
func (s *securedCluster) login(t *testing.T, way string) login {
	t.Helper()
	l := login{
		server: s.address(lastingLogins), topic: s.newTopic(t, users[way]), records: 2,
		authority: s.path("authority.pem"), stores: "PEM",
		mechanism: way, user: users[way], password: password, handshake: 1,
	}
	switch way {
	case byToken:
		l.password, l.endpoint = s.tokens.Token(l.user), s.tokens.endpoint
	case byCertificate:
		l.server, l.identity, l.mechanism = s.address(mutualTLS), s.path("client.pem"), ""
	}
	return l
}

func (s *securedCluster) testClient(t *testing.T, c client) {
	t.Parallel()
	visit, traits := c.visitor(t), loginTraits[c.name]
	for _, way := range ways {
		if slices.Contains(traits.lacks, way) {
			continue
		}
		t.Run(way, func(t *testing.T) {
			l := s.login(t, way)
			if c.name == "kcat" && strings.HasPrefix(way, "SCRAM") && *brokerFlag == "kafka" {
				// Its librdkafka repeats its own nonce before the server's, which Odradek puts up with.
				s.requireFails(t, visit, l, traits.refused)
				return
			}
			s.requireOnlyRightPassword(t, visit, l, traits.refused)
		})
		if traits.bareTokens != "" && way != byToken && way != byCertificate {
			t.Run(way+" after handshake v0", func(t *testing.T) {
				l := s.login(t, way)
				l.handshake = 0
				s.requireOnlyRightPassword(t, visit, l, traits.bareTokens)
			})
		}
	}
	t.Run("another's topic", func(t *testing.T) {
		l := s.login(t, byPlain)
		l.topic = s.newTopic(t, users[byCertificate])
		s.requireFails(t, visit, l, traits.denied)
	})
	for _, way := range traits.renews {
		t.Run(way+" renewed", func(t *testing.T) {
			l := s.login(t, way)
			l.server, l.records, l.renewals = s.address(briefLogins), int(2*briefSession/visitPause), 2
			s.requireVisits(t, visit, l)
		})
	}
	for _, storeType := range traits.stores {
		t.Run(storeType, func(t *testing.T) { s.requireVisits(t, visit, s.storeLogin(t, storeType)) })
	}
}

// requireOnlyRightPassword tries a wrong password or a forged token, if the login has either, and then the login.
func (s *securedCluster) requireOnlyRightPassword(t *testing.T, visit visitor, l login, refusal string) {
	t.Helper()
	if wrong := l; l.mechanism != "" {
		if wrong.password += "!"; l.mechanism == byToken {
			wrong.password = s.tokens.forge(l.user)
		}
		s.requireFails(t, visit, wrong, refusal)
	}
	s.requireVisits(t, visit, l)
}

// requireVisits fails unless the client writes its records once each, reads them all, and commits their end.
func (s *securedCluster) requireVisits(t *testing.T, visit visitor, l login) {
	t.Helper()
	got, err := visit(t, l)
	if err != nil {
		t.Fatalf("the visit of %s: %v", l.user, err)
	}
	written := s.written(t, l.topic)
	var want []string
	for i := range max(written, l.records) {
		want = append(want, strconv.Itoa(i))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s read %v, want %v", l.user, got, want)
	}
	offsets, err := s.admin.FetchOffsets(bounded(t), l.topic)
	if committed, _ := offsets.Lookup(l.topic, 0); err != nil || committed.At != int64(len(want)) {
		t.Fatalf("%s committed %d, %v; want %d", l.user, committed.At, err, len(want))
	}
}

// requireFails wants an error that matches a pattern, and nothing written.
func (s *securedCluster) requireFails(t *testing.T, visit visitor, l login, pattern string) {
	t.Helper()
	if got, err := visit(t, l); err == nil || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Fatalf("the visit of %s gave %v, %v; want an error that matches %q", l.user, got, err, pattern)
	}
	if n := s.written(t, l.topic); n != 0 {
		t.Fatalf("%s was refused, but wrote %d records", l.user, n)
	}
}

// written counts a topic's records.
func (s *securedCluster) written(t *testing.T, topic string) int {
	t.Helper()
	ends, err := s.admin.ListEndOffsets(bounded(t), topic)
	end, found := ends.Lookup(topic, 0)
	if err = errors.Join(err, end.Err); err != nil || !found {
		t.Fatalf("find the end of %s: %v", topic, err)
	}
	return int(end.Offset)
}

// loginTraits has, by client, what it can do and how it tells of a refusal. All are the same on Kafka.
var loginTraits = map[string]struct {
	// refused matches its error for a wrong password or token, and denied that for a topic without ACLs.
	refused, denied string
	// bareTokens is set if it can use SaslHandshake v0, and matches its error for a wrong password then.
	bareTokens string
	lacks      []string
	// renews has the ways in which it is to outlast its sessions, if it can log in again on an open connection.
	renews []string
	stores []string
}{
	"java": {
		refused: "SaslAuthenticationException", denied: "TopicAuthorizationException",
		renews: []string{byPlain, bySCRAM512, byToken}, stores: storeTypes,
	},
	// Debian's build can make only unsigned tokens.
	"kcat":            {refused: "SASL authentication error", denied: "Topic authorization failed", lacks: []string{byToken}},
	"franz-go":        {refused: "SASL_AUTHENTICATION_FAILED", denied: "TOPIC_AUTHORIZATION_FAILED", renews: []string{bySCRAM256}},
	"confluent-kafka": {refused: "SASL authentication error", denied: "TOPIC_AUTHORIZATION_FAILED", renews: []string{bySCRAM256}},
	"kafka-python":    {refused: "SaslAuthenticationFailedError", denied: "TopicAuthorizationFailedError", renews: []string{byToken}},
	"kafkajs":         {refused: "KafkaJSSASLAuthenticationError|current SASL state", denied: "Topic authorization failed", renews: []string{byPlain}},
	"sarama":          {refused: "SASL Authentication failed", denied: "not authorized to access this topic", bareTokens: "EOF", renews: []string{bySCRAM512}},
	"kafka-go":        {refused: "SASL Authentication Failed", denied: "Topic Authorization Failed|Unknown Topic", lacks: []string{byToken}},
}
