package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// task is the handling of some of a lane's records. What telemetry wants of them is
// asked once for all, so that it costs a record nothing when it is off.
type task struct {
	*lane
	traced, timed bool
}

func (l *lane) newTask(records []*kgo.Record) task {
	l.topic.began(records[0].Timestamp)
	return task{lane: l, traced: l.traced.Load(), timed: l.topic.timesHandlers()}
}

// errInterrupted says that records are neither handled nor failures, since their lane is
// being given up.
var errInterrupted = errors.New("interrupted")

// resolve handles records with one call, and applies the policy if that fails for good. It
// reports whether a commit may pass them, once the outputs are written. failure, unless it
// is nil, is that of a first attempt.
func (t task) resolve(records []*kgo.Record, failure error) (outputs []*kgo.Record, resolved bool) {
	outputs, attempts, err := t.attempt(records, failure)
	if err == errInterrupted { //nolint:errorlint // it is never wrapped
		return nil, false
	}
	for _, r := range records {
		if err != nil {
			letter, resolved := t.giveUp(r, attempts, err)
			if !resolved {
				return nil, false
			}
			outputs = append(outputs, letter...)
		}
		t.repay(r)
	}
	return outputs, true
}

// attempt calls the handler until it succeeds, or its retries are over.
func (t task) attempt(records []*kgo.Record, failure error) (outputs []*kgo.Record, attempts int, err error) {
	retry := &t.consumer.config.Retry
	for ; failure != nil || t.mayBegin(); failure = nil {
		if err = failure; err == nil {
			outputs, err = t.call(records)
		}
		switch attempts++; {
		case err == nil:
			return outputs, attempts, nil
		case t.ctx.Err() != nil:
			return nil, attempts, errInterrupted
		case attempts == retry.Attempts || isPermanent(err):
			return nil, attempts, err
		}
		t.topic.failed("retry", len(records))
		t.topic.logger.Warn("a handler failed; trying again",
			"partition", t.id.index, "offset", records[0].Offset, "attempt", attempts, "error", err)
		pause(retry.pauseAfter(attempts), t.halted, t.ctx.Done())
	}
	return nil, attempts, errInterrupted
}

// call calls the handler once.
func (t task) call(records []*kgo.Record) (outputs []*kgo.Record, err error) {
	config, ctx := &t.consumer.config, t.ctx
	if config.Handler != nil {
		ctx = t.contextOf(records[0])
	}
	if t.traced {
		var end func(error)
		ctx, end = t.topic.startProcessing(ctx, records, config.Handler == nil)
		defer func() { end(err) }()
	}
	if t.timed {
		defer func(began time.Time) { t.topic.processed(time.Since(began), err) }(time.Now())
	}
	if config.Delivery != ExactlyOnce {
		return nil, t.invoke(ctx, records)
	}
	box := &outbox{config: &config.Config}
	err = t.invoke(context.WithValue(ctx, outboxKey{}, box), records)
	return box.seal(), err
}

func (t task) invoke(ctx context.Context, records []*kgo.Record) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = t.panicked(records[0], value)
		}
	}()
	config := &t.consumer.config
	if config.Handler != nil {
		return config.Handler(ctx, recordOf(records[0], t.topic.name))
	}
	batch := make([]Record, len(records))
	for i, r := range records {
		batch[i] = recordOf(r, t.topic.name)
	}
	return config.BatchHandler(ctx, batch)
}

// contextOf returns the context in which one record is handled.
func (t task) contextOf(r *kgo.Record) context.Context {
	if len(r.Headers) == 0 {
		return t.ctx
	}
	return t.consumer.telemetry.extract(context.WithValue(t.ctx, headersKey{}, &r.Headers), r)
}

// panicked makes an error of a handler's panic, while its stack is still there.
func (t task) panicked(r *kgo.Record, value any) error {
	t.topic.logger.Error("a handler panicked", "partition", t.id.index, "offset", r.Offset, "stack", string(debug.Stack()))
	if err, ok := value.(error); ok {
		return fmt.Errorf("the handler panicked: %w", err)
	}
	return fmt.Errorf("the handler panicked: %v", value)
}
