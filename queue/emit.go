package queue

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Emit has records written together with the commit of those that are being handled. ctx
// is a handler's, under [ExactlyOnce]. If the handler fails, they are discarded.
//
// Their bytes must not change afterwards.
func Emit(ctx context.Context, records ...Record) error {
	box, ok := ctx.Value(outboxKey{}).(*outbox)
	if !ok {
		return Permanent(errors.New("queue: Emit needs the context of a handler under ExactlyOnce"))
	}
	outputs := make([]*kgo.Record, len(records))
	for i, r := range records {
		if err := box.config.checkTopic(r.Topic); err != nil {
			return Permanent(produceError(r, err))
		}
		outputs[i] = box.config.outgoing(ctx, r)
	}
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.sealed {
		return errors.New("queue: Emit was called after its handler had returned")
	}
	box.outputs = append(box.outputs, outputs...)
	return nil
}

type outboxKey struct{}

// outbox holds what one call of a handler emits.
type outbox struct {
	config *Config

	mu      sync.Mutex
	outputs []*kgo.Record
	sealed  bool
}

func (b *outbox) seal() []*kgo.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sealed = true
	return b.outputs
}
