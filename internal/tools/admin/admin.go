// Package admin does what operators ask of a cluster, as an ordinary client. Where Kafka's
// protocol suffices, the cluster may be Apache Kafka.
//
// It prints nothing, and text from a broker is passed on as it came. What it returns has the
// shape of the command's JSON. It touches only the sockets that it dials, and a Client is safe
// for concurrent use.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

const (
	// maxSilence is how long a broker may take over what it can answer by itself.
	maxSilence = 10 * time.Second
	// retryPause is the time between attempts at something that will soon work.
	retryPause = 250 * time.Millisecond
)

// Options say how to reach a cluster.
type Options struct {
	Servers []string // host:port
	// Kgo has what TLS and SASL need, and whatever else every connection is to have.
	Kgo []kgo.Opt
	// Timeout bounds each request, with its retries.
	Timeout time.Duration
	// Wait is how long to go on trying servers that cannot be reached.
	Wait time.Duration
	// Version is this program's, in letters, digits, dots and dashes.
	Version string
}

// Client talks to one cluster. It has to be closed.
type Client struct {
	opts Options
	kgo  *kgo.Client
	kadm *kadm.Client
	// odradek says that the server which answered has the private APIs.
	odradek bool
}

// Connect returns once one of the servers has answered, and let the client in.
func Connect(ctx context.Context, opts Options) (*Client, error) {
	for giveUp := time.Now().Add(opts.Wait); ; {
		c, err := connectToAny(ctx, opts)
		if err == nil || !IsUnreachable(err) || time.Now().After(giveUp) || !pause(ctx) {
			return c, err
		}
	}
}

func connectToAny(ctx context.Context, opts Options) (*Client, error) {
	var failures []error
	for _, server := range opts.Servers {
		c, err := connect(ctx, opts, server)
		if err == nil || !IsUnreachable(err) {
			return c, err
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func connect(ctx context.Context, opts Options, server string) (*Client, error) {
	opts.Servers = []string{server}
	c := &Client{opts: opts}
	var err error
	if c.kgo, err = c.NewKgo(); err != nil {
		return nil, err
	}
	c.kadm = kadm.NewClient(c.kgo)
	c.kadm.SetTimeoutMillis(c.timeoutMillis())
	// kgo by itself would sit the silence out again, on a second connection.
	ctx, cancel := context.WithTimeout(ctx, c.silence())
	defer cancel()
	versions, err := c.askVersions(ctx, c.kgo.SeedBrokers()[0], kmsg.NewPtrApiVersionsRequest())
	if err == nil && !serves(versions, kmsg.Metadata) {
		err = errors.New("it is a controller's listener; give the address of a broker's")
	} else if err == nil {
		// Unlike ApiVersions, this gets no answer without a login where one is due.
		_, err = c.kgo.SeedBrokers()[0].Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	}
	if err != nil {
		c.Close()
		return nil, &ConnectError{Address: server, Err: err}
	}
	c.odradek = serves(versions, private.ListDisks)
	return c, nil
}

// NewKgo returns another client of the same cluster, for the caller to close.
func (c *Client) NewKgo(opts ...kgo.Opt) (*kgo.Client, error) {
	versions := kversion.Stable()
	for _, key := range private.Keys() {
		versions.SetMaxKeyVersion(key.Int16(), private.RequestForKey(key).MaxVersion())
	}
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.opts.Servers...), kgo.ClientID(private.Software), kgo.SoftwareNameAndVersion(private.Software, c.opts.Version),
		kgo.MaxVersions(versions), kgo.DisableClientMetrics(), kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.DialTimeout(c.silence()), kgo.RequestTimeoutOverhead(c.silence()), kgo.RetryTimeout(c.opts.Timeout),
	}, c.opts.Kgo, opts)...)
}

// Decompressor has any limit that the options gave.
func (c *Client) Decompressor() kgo.Decompressor {
	return c.kgo.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
}

// Close ends the connections.
func (c *Client) Close() { c.kgo.Close() }

// Timeout returns what the options gave.
func (c *Client) Timeout() time.Duration { return c.opts.Timeout }

func (c *Client) silence() time.Duration { return max(min(c.opts.Timeout, maxSilence), time.Second) }

func (c *Client) timeoutMillis() int32 { return millis(c.opts.Timeout) }

func millis(d time.Duration) int32 { return int32(min(max(d.Milliseconds(), 1), 1<<31-1)) }

func (c *Client) askVersions(ctx context.Context, to kmsg.Requestor, req *kmsg.ApiVersionsRequest) (*kmsg.ApiVersionsResponse, error) {
	req.ClientSoftwareName, req.ClientSoftwareVersion = private.Software, c.opts.Version
	resp, err := req.RequestWith(ctx, to)
	if err != nil {
		return nil, err
	}
	return resp, kerr.ErrorForCode(resp.ErrorCode)
}

func serves(versions *kmsg.ApiVersionsResponse, key kmsg.Key) bool {
	return slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() })
}

// APIs returns what one broker serves of Kafka's protocol.
func (c *Client) APIs(ctx context.Context, node int32) ([]kmsg.ApiVersionsResponseApiKey, error) {
	resp, err := c.askVersions(ctx, c.kgo.Broker(int(node)), kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey > kmsg.MaxKey }), nil
}

// needOdradek fails on any other broker.
func (c *Client) needOdradek(what string) error {
	if c.odradek {
		return nil
	}
	return fmt.Errorf("Kafka's protocol has no way to %s, and %s is not an Odradek broker", what, c.opts.Servers[0]) //nolint:staticcheck // a name
}

// pause reports whether retryPause passed before ctx was done.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryPause):
		return true
	case <-ctx.Done():
		return false
	}
}

// list keeps a list from being null in JSON.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
