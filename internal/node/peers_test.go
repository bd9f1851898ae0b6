package node

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/vfs"
)

func start(t *testing.T, opts Options) *Node {
	t.Helper()
	n, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Abort)
	return n
}

func TestAStreamNeedsItsOwnListenerAndTheRightsOfANode(t *testing.T) {
	n := start(t, options(t, vfs.NewMem(0), new(network),
		"listeners=OUTSIDE://localhost:1,INSIDE://localhost:2,QUORUM://localhost:3",
		"listener.security.protocol.map=OUTSIDE:PLAINTEXT,INSIDE:SASL_PLAINTEXT,QUORUM:SASL_PLAINTEXT",
		"inter.broker.listener.name=INSIDE", "controller.listener.names=QUORUM", "sasl.admin.password=sesame",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"))
	for _, purpose := range []peer.Purpose{peer.Quorum, peer.Replication, peer.Repair, peer.Transactions} {
		own := map[bool]string{true: "QUORUM", false: "INSIDE"}[purpose == peer.Quorum]
		for _, listener := range []string{"OUTSIDE", "INSIDE", "QUORUM"} {
			for _, who := range []auth.Principal{auth.User("admin"), auth.User("alice"), auth.Anonymous} {
				err := n.admitPeer(listener, auth.Caller{Principal: who}, purpose)
				if want := listener == own && who == auth.User("admin"); (err == nil) != want {
					t.Errorf("%s asks at %s for %s, and gets %v", who, listener, purpose, err)
				}
			}
		}
	}
}

func TestAnOpenListenerBeyondLoopbackIsWarnedOf(t *testing.T) {
	for listener, warned := range map[string]bool{
		"PLAINTEXT://localhost:1":      false,
		"PLAINTEXT://:1":               true,
		"PLAINTEXT://192.0.2.1:1":      true,
		"SASL_PLAINTEXT://192.0.2.1:1": false,
	} {
		name, _, _ := strings.Cut(listener, ":")
		opts := options(t, vfs.NewMem(0), new(network), "listeners="+listener, "inter.broker.listener.name="+name, "sasl.admin.password=sesame")
		var log bytes.Buffer
		opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
		if err := start(t, opts).Close(); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(log.String(), "without authenticating") != warned {
			t.Errorf("the log for %s is:\n%s", listener, &log)
		}
	}
}
