package gate

import (
	"encoding/binary"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/wire"
)

const jaasKey = "listener.name.sasl_plaintext.plain.sasl.jaas.config"

func users(entries string) string {
	return "org.apache.kafka.common.security.plain.PlainLoginModule required " + entries + ";"
}

func settingsWith(t testing.TB, dynamic map[string]string) *config.Live {
	t.Helper()
	settings, _, err := config.Load(config.Sources{Set: []string{
		"listeners=PLAINTEXT://localhost:9092,SASL_PLAINTEXT://localhost:9093",
		"sasl.enabled.mechanisms=PLAIN", jaasKey + "=" + users(`user_alice="sesame"`),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return settings.Live(config.Dynamic{PerBroker: dynamic})
}

func open(t testing.TB) (Set, *Gate) {
	t.Helper()
	set, err := Open(settingsWith(t, nil), Options{Now: time.Now, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(set.Close)
	return set, set["SASL_PLAINTEXT"]
}

func frame(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, req, 0)[wire.SizeLen:]
}

func greeting(version int16) []byte {
	return frame(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: "PLAIN"})
}

func proof(version int16, password string) []byte {
	return frame(&kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: []byte("\x00alice\x00" + password)})
}

func TestNewSettingsHoldForLoginsThatBeginAfterThem(t *testing.T) {
	set, g := open(t)
	begin := func() *Session {
		s := g.NewSession()
		if _, err := s.Step(t.Context(), greeting(1)); err != nil {
			t.Fatal(err)
		}
		return s
	}
	admits := func(s *Session, password string) bool {
		_, err := s.Step(t.Context(), proof(1, password))
		return err == nil && s.Complete()
	}
	changed := settingsWith(t, map[string]string{jaasKey: users(`user_alice="other"`)})
	if err := set.Vet(changed); err != nil || !admits(begin(), "sesame") {
		t.Errorf("trying out settings put them in force, or failed: %v", err)
	}
	before := begin()
	if err := set.Update(changed); err != nil {
		t.Fatal(err)
	}
	if !admits(before, "sesame") || admits(begin(), "sesame") || !admits(begin(), "other") {
		t.Error("a login was judged by the wrong settings")
	}

	broken := settingsWith(t, map[string]string{jaasKey: users(`user_alice="unclosed`)})
	if set.Vet(broken) == nil || set.Update(broken) == nil || !admits(begin(), "other") {
		t.Error("broken settings were taken")
	}
}

func TestAListenerWithBadSettingsDoesNotHoldBackThoseOfAnother(t *testing.T) {
	const otherKey = "listener.name.other.plain.sasl.jaas.config"
	static, _, err := config.Load(config.Sources{Set: []string{
		"listeners=PLAINTEXT://localhost:1,OTHER://localhost:2,SASL_PLAINTEXT://localhost:3",
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,OTHER:SASL_PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN", "sasl.jaas.config=" + users(`user_alice="sesame"`),
	}})
	if err != nil {
		t.Fatal(err)
	}
	set, err := Open(static.Live(config.Dynamic{}), Options{Now: time.Now, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	if set.Update(static.Live(config.Dynamic{PerBroker: map[string]string{otherKey: "broken", jaasKey: users(`user_alice="new"`)}})) == nil {
		t.Error("the bad settings were not reported")
	}
	for listener, password := range map[string]string{"OTHER": "sesame", "SASL_PLAINTEXT": "new"} {
		s := set[listener].NewSession()
		_, _ = s.Step(t.Context(), greeting(1))
		if _, err := s.Step(t.Context(), proof(1, password)); err != nil {
			t.Errorf("%s: %v", listener, err)
		}
	}
}

// A reply is outside the budget for requests, for as long as its client does not read.
func TestAStrangerCannotEarnALargeReply(t *testing.T) {
	_, g := open(t)
	for _, topics := range [][]kmsg.MetadataRequestTopic{
		slices.Repeat([]kmsg.MetadataRequestTopic{{Topic: new("")}}, 10_000),
		slices.Repeat([]kmsg.MetadataRequestTopic{{Topic: new(strings.Repeat("x", 30_000))}}, 10),
	} {
		s := g.NewSession()
		_, _ = s.Step(t.Context(), greeting(1))
		if reply, err := s.Step(t.Context(), frame(&kmsg.MetadataRequest{Version: 1, Topics: topics})); err == nil || len(reply) == 0 || len(reply) > 4<<10 {
			t.Errorf("got a reply of %d bytes, and %v", len(reply), err)
		}
	}
}

func FuzzOnlyThePasswordCompletesASession(f *testing.F) {
	f.Add(greeting(1), proof(2, "sesame"))
	f.Add(greeting(1), proof(0, "wrong"))
	f.Add(greeting(0), []byte("\x00alice\x00sesame"))
	f.Add(proof(1, "sesame"), greeting(1))
	f.Add([]byte{}, []byte{0, 36, 0, 2})
	_, g := open(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s := g.NewSession()
		for _, frame := range [][]byte{first, second} {
			reply, err := s.Step(t.Context(), slices.Clone(frame))
			if reply != nil && int(binary.BigEndian.Uint32(reply)) != len(reply)-wire.SizeLen {
				t.Errorf("the reply %q is not a frame", reply)
			}
			if err != nil {
				break
			}
		}
		proved := strings.Contains(string(second), "\x00alice\x00sesame")
		if s.Complete() != (s.Principal() == "User:alice") || s.Complete() && !proved {
			t.Errorf("complete is %v, as %q", s.Complete(), s.Principal())
		}
	})
}
