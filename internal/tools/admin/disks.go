package admin

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

// maxCalls bounds the brokers that are asked at once.
const maxCalls = 64

// BrokerDisks is a broker's log directories, or the reason why they are not known.
type BrokerDisks struct {
	Broker
	Disks []private.Disk
	Err   error
}

// ListDisks asks every live broker, and returns their answers by id.
func (c *Client) ListDisks(ctx context.Context) ([]BrokerDisks, error) {
	brokers, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	answers := make([]BrokerDisks, len(brokers))
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	for i, b := range brokers {
		calls.Go(func() error {
			disks, err := disksOf(ctx, b)
			answers[i] = BrokerDisks{b, disks, err}
			return nil
		})
	}
	return answers, calls.Wait()
}

func disksOf(ctx context.Context, b Broker) ([]private.Disk, error) {
	resp, err := call[*private.ListDisksResponse](ctx, b.Address, new(private.ListDisksRequest), 0)
	if err != nil {
		return nil, err
	}
	return resp.Disks, errorOf(resp.Outcome)
}

// Readmission says which directory to use again, and how.
type Readmission struct {
	Path string // absolute, on the broker's machine
	// Replaced allows the disk to be a new one, which gives up the old one's replicas.
	Replaced bool
	Timeout  time.Duration
}

// ReadmitDisk returns once the broker uses the directory, and says if it did already.
func (c *Client) ReadmitDisk(ctx context.Context, b Broker, r Readmission) (disk private.Disk, wasOnline bool, _ error) {
	timeout := min(max(r.Timeout, time.Millisecond), math.MaxInt32*time.Millisecond)
	req := &private.ReadmitDiskRequest{Path: r.Path, Replaced: r.Replaced, TimeoutMillis: int32(timeout.Milliseconds())}
	resp, err := call[*private.ReadmitDiskResponse](ctx, b.Address, req, timeout)
	if err != nil {
		return disk, false, err
	}
	return resp.Disk, resp.WasOnline, errorOf(resp.Outcome)
}

// errorOf prefers the broker's words to the general ones of its code.
func errorOf(o private.Outcome) error {
	if o.ErrorCode != 0 && o.ErrorMessage != "" {
		return errors.New(o.ErrorMessage)
	}
	return kerr.ErrorForCode(o.ErrorCode)
}
