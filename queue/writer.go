package queue

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// writer is the client of one epoch of a transactional id.
type writer struct {
	*client
	id string
	// unanswered says that a request may yet reach its broker. Within the epoch, that
	// would take it for a part of whatever transaction is open by then.
	unanswered atomic.Bool
}

func newWriter(c *Consumer, id string) (w *writer, err error) {
	// From version 5 these requests would have to follow franz-go's own choice of protocol,
	// so the limit wins even over the user's options.
	versions := new(kversion.Versions)
	c.client.OptValue(kgo.MaxVersions).(*kversion.Versions).EachMaxKeyVersion(func(key, version int16) {
		if key == kmsg.TxnOffsetCommit.Int16() || key == kmsg.EndTxn.Int16() {
			version = min(version, 4)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	config := c.config.Config
	config.Options = append(slices.Clip(config.Options), kgo.MaxVersions(versions))
	w = &writer{id: id}
	w.client, err = config.newClient(context.Background(), []kgo.Opt{kgo.TransactionalID(id), kgo.WithHooks(w)})
	return w, err
}

// OnBrokerE2E is franz-go's hook for the end of each request.
func (w *writer) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e2e kgo.BrokerE2E) {
	if e2e.Err() != nil {
		w.unanswered.Store(true)
	}
}

// addGroup makes a group a part of the transaction, once the last one is complete.
func (w *writer) addGroup(ctx context.Context, group string) (err error) {
	req := kmsg.NewPtrAddOffsetsToTxnRequest()
	req.TransactionalID, req.Group = w.id, group
	if req.ProducerID, req.ProducerEpoch, err = w.ProducerID(ctx); err != nil {
		return err
	}
	for {
		resp, err := req.RequestWith(ctx, w)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) || !pause(claimPause, ctx.Done(), nil) {
			return err
		}
	}
}

// commitOffsetsAlone ends a transaction that has no records, which franz-go takes for empty.
func (w *writer) commitOffsetsAlone(ctx context.Context) (err error) {
	req := kmsg.NewPtrEndTxnRequest()
	req.TransactionalID, req.Commit = w.id, true
	if req.ProducerID, req.ProducerEpoch, err = w.ProducerID(ctx); err != nil {
		return err
	}
	resp, err := req.RequestWith(ctx, w)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}
