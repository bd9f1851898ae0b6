package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// maxCalls bounds the brokers that are asked at once.
const maxCalls = 64

// Answer is what one broker said, or the reason why it did not.
type Answer[T any] struct {
	Broker
	Value T
	Err   error
}

// askEach gives each broker probeLimit to answer, and spares those that are fenced.
func askEach[T any](ctx context.Context, brokers []Broker, ask func(context.Context, Broker) (T, error)) []Answer[T] {
	answers := make([]Answer[T], len(brokers))
	var calls errgroup.Group
	calls.SetLimit(maxCalls)
	for i, b := range brokers {
		answer := &answers[i]
		if answer.Broker = b; b.Fenced {
			answer.Err = fmt.Errorf("node %d is down", b.ID)
			continue
		}
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, probeLimit)
			defer cancel()
			answer.Value, answer.Err = ask(ctx, b)
			if IsUnreachable(answer.Err) || errors.Is(answer.Err, context.DeadlineExceeded) {
				answer.Err = &ConnectError{Address: b.Address, Err: answer.Err}
			}
			answer.Err = about(answer.Err, "node %d", b.ID)
			return nil
		})
	}
	_ = calls.Wait() // the errors are in the answers
	return answers
}

// askLive asks the broker with an id, or with AnyNode all that are up.
func askLive[T any](ctx context.Context, c *Client, node int32, ask func(context.Context, Broker) (T, error)) ([]Answer[T], error) {
	brokers, err := c.LiveBrokers(ctx, node)
	if err != nil {
		return nil, err
	}
	return askEach(ctx, brokers, ask), nil
}

// askNode does not retry.
func askNode[Resp kmsg.Response](ctx context.Context, c *Client, node int32, req kmsg.Request) (none Resp, _ error) {
	resp, err := c.kgo.Broker(int(node)).Request(ctx, req)
	if err != nil {
		return none, err
	}
	return resp.(Resp), nil
}

// Failures joins the errors of some answers.
func Failures[T any](answers []Answer[T]) error {
	var failures []error
	for _, answer := range answers {
		failures = append(failures, answer.Err)
	}
	return errors.Join(failures...)
}
