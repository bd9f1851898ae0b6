package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// expiryNotice is how long before its end a certificate is worth a note.
	expiryNotice = 30 * 24 * time.Hour
	// namedVersions is the first ApiVersions in which a client can say which node it means to reach.
	namedVersions = 5
)

// Diagnosis says whether clients that start at one server can reach all brokers from this machine.
type Diagnosis struct {
	Server  string `json:"server"`
	Cluster string `json:"cluster"`
	// Problem is why the server itself cannot be used, or empty.
	Problem string    `json:"problem,omitempty"`
	Nodes   []Checkup `json:"nodes"`
}

// Checkup is what came of dialling the address that a broker advertises.
type Checkup struct {
	Broker
	Problem string `json:"problem,omitempty"`
	Note    string `json:"note,omitempty"`
}

// Sound reports whether it has no problem.
func (d Diagnosis) Sound() bool {
	return d.Problem == "" && !slices.ContainsFunc(d.Nodes, func(c Checkup) bool { return c.Problem != "" })
}

// Diagnose does what a client does: it asks a server for the brokers, and dials each. The error is the server's.
func Diagnose(ctx context.Context, opts Options, server string) (Diagnosis, error) {
	d := Diagnosis{Server: server, Nodes: []Checkup{}}
	first, err := visit(ctx, opts, server, nil)
	if err != nil {
		d.Problem = err.Error()
		return d, err
	}
	d.Cluster = first.cluster
	behind, _ := visit(ctx, opts, server, first.brokers)
	for _, answer := range askEach(ctx, first.brokers, func(ctx context.Context, b Broker) (sighting, error) {
		return visit(ctx, opts, b.Address, append([]Broker{b}, first.brokers...))
	}) {
		d.Nodes = append(d.Nodes, d.judge(answer, behind.node, time.Now()))
	}
	return d, nil
}

// sighting is who answers at an address.
type sighting struct {
	cluster string
	brokers []Broker
	node    int32     // AnyNode if it cannot be told
	expires time.Time // zero without TLS
}

// visit tries the suspects in turn, to learn which node is there.
func visit(ctx context.Context, opts Options, address string, suspects []Broker) (sighting, error) {
	s, watch := sighting{node: AnyNode}, new(certificateWatch)
	opts.Kgo = append(slices.Clone(opts.Kgo), kgo.WithHooks(watch))
	c, err := connect(ctx, opts, address)
	if err != nil {
		return s, err
	}
	defer c.Close()
	seed := c.kgo.SeedBrokers()[0]
	if s.cluster, s.brokers, err = brokersKnownTo(ctx, seed); err != nil {
		return s, &ConnectError{Address: address, Err: err}
	}
	if expires := watch.expires.Load(); expires != nil {
		s.expires = *expires
	}
	for _, suspect := range suspects {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClusterID, req.NodeID = &s.cluster, suspect.ID
		resp, err := c.askVersions(ctx, seed, req)
		if err == nil && resp.Version >= namedVersions {
			s.node = suspect.ID
		}
		if !errors.Is(err, kerr.RebootstrapRequired) {
			break
		}
	}
	return s, nil
}

// certificateWatch notes when the certificate of a broker ends.
type certificateWatch struct{ expires atomic.Pointer[time.Time] }

func (w *certificateWatch) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, conn net.Conn, err error) {
	if secured, ok := conn.(*tls.Conn); ok && err == nil {
		w.expires.Store(&secured.ConnectionState().PeerCertificates[0].NotAfter)
	}
}

// judge is told which node answers at the server's own address.
func (d Diagnosis) judge(answer Answer[sighting], atServer int32, now time.Time) Checkup {
	c, seen := Checkup{Broker: answer.Broker}, answer.Value
	failure, failed := errors.AsType[*ConnectError](answer.Err)
	switch {
	case c.Fenced:
		c.Problem = "It is down, so clients are not sent to it."
		return c
	case failed:
		c.Problem = fmt.Sprintf("That address fails: %s.", explain(failure.Err))
	case answer.Err != nil:
		c.Problem = fmt.Sprintf("That address fails: %v.", answer.Err)
	case seen.cluster != d.Cluster:
		c.Problem = fmt.Sprintf("A node of another cluster, %s, answers at that address.", seen.cluster)
	case seen.node != AnyNode && seen.node != c.ID:
		c.Problem = fmt.Sprintf("Node %d answers at that address, and has none of this node's leadership. Each broker needs an address of its own.", seen.node)
	case !seen.expires.IsZero() && seen.expires.Sub(now) < expiryNotice:
		c.Note = fmt.Sprintf("Its certificate expires on %s.", seen.expires.Format(time.DateOnly))
	}
	switch {
	case c.Problem == "":
	case isLoopback(c.Address) && !isLoopback(d.Server):
		c.Problem += " To each client, a loopback address is its own machine. Set this node's advertised.listeners to a name by which others reach it."
	case atServer == c.ID && c.Address != d.Server:
		c.Problem += fmt.Sprintf(" This node does answer at %s, but clients use that only to find it: put that address in its advertised.listeners.", d.Server)
	default:
		c.Problem += " Clients dial what is in this node's advertised.listeners, whatever server they start at."
	}
	return c
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}
