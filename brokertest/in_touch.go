package brokertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// catchUpTry bounds one attempt of inTouch, during which the controller may move to
// the far side of a cut.
const catchUpTry = 2 * time.Second

// running returns the nodes that are up.
func (c *Cluster) running() []*life {
	var lives []*life
	for _, h := range c.hosts {
		if l := h.life.Load(); l != nil {
			lives = append(lives, l)
		}
	}
	return lives
}

// inTouch returns the running nodes that are not cut off from the controller, of which
// there is at least one, once they know all that it has decided.
func (c *Cluster) inTouch(ctx context.Context) ([]*life, error) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTry)
	defer cancel()
	lives := c.running()
	witness, err := first(ctx, lives, func(ctx context.Context, l *life) (*life, error) { return l, l.node.CatchUp(ctx) })
	if err != nil {
		return nil, fmt.Errorf("no node reaches a controller, which needs most of the voters: %w", err)
	}
	controller := withID(lives, witness.node.Controller())
	if controller == nil {
		return nil, errors.New("the controller is changing")
	}
	lives = slices.DeleteFunc(lives, func(l *life) bool { return c.network.outage(between(l.index, controller.index)) != nil })
	for _, l := range lives {
		if err := l.node.CatchUp(ctx); err != nil {
			return nil, fmt.Errorf("node %d does not reach the controller: %w", l.index, err)
		}
	}
	return lives, nil
}

// settle waits until the nodes that are in touch know all that has been decided.
func (c *Cluster) settle() error {
	return c.retry(func(ctx context.Context) error {
		_, err := c.inTouch(ctx)
		return err
	})
}

// first returns the answer of a node that has one. It asks all at once, since one that
// is cut off may keep a question waiting.
func first[T any](ctx context.Context, lives []*life, question func(context.Context, *life) (T, error)) (T, error) {
	var none T
	if len(lives) == 0 {
		return none, errAllDown
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, errs := make([]T, len(lives)), make([]error, len(lives))
	var asks sync.WaitGroup
	for i, l := range lives {
		asks.Go(func() {
			if answers[i], errs[i] = question(ctx, l); errs[i] == nil {
				cancel()
			} else {
				errs[i] = fmt.Errorf("node %d: %w", l.index, errs[i])
			}
		})
	}
	asks.Wait()
	if i := slices.Index(errs, nil); i >= 0 {
		return answers[i], nil
	}
	return none, errors.Join(errs...)
}

var errAllDown = errors.New("every node is down")
