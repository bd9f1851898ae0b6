//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
	"github.com/odradek-mq/odradek/test/process"
)

func TestNoErrorReachesTheApplicationWhileTheAuthorityIsReplaced(t *testing.T) {
	t.Parallel()
	l := newLock(t)
	r := newLockedRig(t, l, process.Odradek(binary), 3, nil)
	r.startAll()
	r.startLoad()

	r.must(os.WriteFile(l.keyStore, slices.Concat(nodeIdentity(l.first).KeyPEM(), nodeIdentity(l.first).ChainPEM()), 0o600))
	r.awaitAtEachNode("a report of the key that does not fit", func(_ context.Context, node *process.Broker) error {
		if !slices.ContainsFunc(strings.Split(node.Output(), "\n"), func(line string) bool {
			return strings.Contains(line, "ERROR") && strings.Contains(line, l.keyStore)
		}) {
			return errors.New("its log has none")
		}
		return nil
	})
	r.awaitTLS("the old certificate", l.first, l.first)

	r.must(errors.Join(nodeIdentity(l.first).WriteFile(l.keyStore), l.trust(l.first, l.second)))
	r.awaitTLS("trust in the new authority", l.first, l.second)
	r.must(nodeIdentity(l.second).WriteFile(l.keyStore))
	r.awaitTLS("the new certificate", l.second, l.second)
	r.must(l.trust(l.second))
	r.awaitAtEachNode("the end of trust in the old authority", func(ctx context.Context, node *process.Broker) error {
		if passTLS(ctx, node, l.second, l.first) == nil {
			return errors.New("its certificates are still taken")
		}
		return passTLS(ctx, node, l.second, l.second)
	})

	// The two that stay have to dial and admit the third with what they have read meanwhile.
	r.killAndRestart(r.controller())
	r.judge()
}

func (r *rig) awaitAtEachNode(what string, check func(context.Context, *process.Broker) error) {
	r.t.Helper()
	for _, node := range r.Nodes {
		r.await(fmt.Sprintf("%s at node %d", what, node.ID), func(ctx context.Context) error { return check(ctx, node) })
	}
	r.awaitProgress(what)
}

func (r *rig) awaitTLS(what string, nodes, client *mint.Authority) {
	r.t.Helper()
	r.awaitAtEachNode(what, func(ctx context.Context, node *process.Broker) error { return passTLS(ctx, node, nodes, client) })
}

// passTLS succeeds if both listeners of a node show a certificate of the first authority,
// and admit a client that has one of the second.
func passTLS(ctx context.Context, node *process.Broker, nodes, client *mint.Authority) error {
	for addr, mechanisms := range map[string][]sasl.Mechanism{node.Addr: {login(loadUser)}, node.ControllerAddr: nil} {
		c, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.DialTLSConfig(nodes.ClientConfig(nodeIdentity(client))), kgo.SASL(mechanisms...))
		if err != nil {
			return err
		}
		_, err = c.SeedBrokers()[0].Request(ctx, kmsg.NewPtrApiVersionsRequest())
		if c.Close(); err != nil {
			return err
		}
	}
	return nil
}
