package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

// Connection is a client's to one node, with its counts since it was made.
type Connection struct {
	Node     int32     `json:"node"`
	Listener string    `json:"listener"`
	Address  string    `json:"address"`
	User     string    `json:"user"`
	ClientID string    `json:"client_id"`
	Software string    `json:"software"`
	Since    time.Time `json:"since"`
	Traffic
	// LastError is a code's name and the API that gave it, or empty.
	LastError string `json:"last_error"`
}

// Traffic is what one or more connections have carried.
type Traffic struct {
	Requests int64 `json:"requests"`
	BytesIn  int64 `json:"bytes_in"`
	BytesOut int64 `json:"bytes_out"`
	// Errors counts the replies that had an error code.
	Errors int64 `json:"errors"`
}

// Plus returns the sum.
func (t Traffic) Plus(other Traffic) Traffic {
	return Traffic{t.Requests + other.Requests, t.BytesIn + other.BytesIn, t.BytesOut + other.BytesOut, t.Errors + other.Errors}
}

// Connections asks one broker, or with AnyNode all that are up.
func (c *Client) Connections(ctx context.Context, node int32) ([]Answer[[]Connection], error) {
	if err := c.needOdradek("list connections"); err != nil {
		return nil, err
	}
	return askLive(ctx, c, node, func(ctx context.Context, b Broker) (all []Connection, _ error) {
		resp, err := askNode[*private.ListClientsResponse](ctx, c, b.ID, new(private.ListClientsRequest))
		if err != nil {
			return nil, err
		}
		for _, client := range resp.Clients {
			all = append(all, connectionOf(b.ID, client))
		}
		return all, errorOf(resp.Outcome)
	})
}

func connectionOf(node int32, c private.Client) Connection {
	conn := Connection{
		Node: node, Listener: c.Listener, Address: c.Address, User: strings.TrimPrefix(c.Principal, "User:"), ClientID: c.ClientID,
		Since: time.UnixMilli(c.SinceMillis).UTC(), Traffic: Traffic{c.Requests, c.BytesIn, c.BytesOut, c.Errors},
	}
	if c.Software != "" {
		conn.Software = c.Software + "/" + c.Version
	}
	if c.LastErrorCode != 0 {
		conn.LastError = fmt.Sprintf("%s:%s", private.NameForKey(kmsg.Key(c.LastErrorAPI)), kerr.TypedErrorForCode(c.LastErrorCode).Message)
	}
	return conn
}
