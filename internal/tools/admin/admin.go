// Package admin does what operators ask of a cluster, as an ordinary client. It
// prints nothing, and text from a broker is passed on as it came.
//
// It touches only the sockets that it dials, and none outlives a call. A Client is
// safe for concurrent use.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
)

// Client talks to the cluster that its bootstrap servers belong to.
type Client struct {
	bootstrap []string
}

// New returns a Client that tries each HOST:PORT in turn. It does not connect yet.
func New(bootstrap []string) (*Client, error) {
	if len(bootstrap) == 0 {
		return nil, errors.New("want HOST:PORT")
	}
	for _, address := range bootstrap {
		if _, port, err := net.SplitHostPort(address); err != nil || !validPort(port) {
			return nil, fmt.Errorf("want HOST:PORT, not %q", address)
		}
	}
	return &Client{bootstrap: bootstrap}, nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}

// Broker is a live broker, at the address that it advertises.
type Broker struct {
	ID      ids.NodeID
	Address string
}

func (b Broker) String() string { return fmt.Sprintf("node %d at %s", b.ID, b.Address) }

// Brokers returns the cluster's live brokers, by id. There is at least one.
func (c *Client) Brokers(ctx context.Context) ([]Broker, error) {
	var failures []error
	for _, address := range c.bootstrap {
		brokers, err := brokersKnownTo(ctx, address)
		if err == nil {
			return brokers, nil
		}
		failures = append(failures, fmt.Errorf("ask %s for the cluster's brokers: %w", address, err))
	}
	return nil, errors.Join(failures...)
}

func brokersKnownTo(ctx context.Context, address string) ([]Broker, error) {
	// From v1 an empty list of topics asks for none.
	req := &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}}
	resp, err := call[*kmsg.MetadataResponse](ctx, address, req, 0)
	if err != nil {
		return nil, err
	} else if len(resp.Brokers) == 0 {
		return nil, errors.New("it knows of none that is live")
	}
	var brokers []Broker
	for _, b := range resp.Brokers {
		brokers = append(brokers, Broker{ids.NodeID(b.NodeID), net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))})
	}
	slices.SortFunc(brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return brokers, nil
}
