package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ProducerConfig describes a producer. It needs only brokers.
type ProducerConfig struct {
	Config

	// DeliveryTimeout is how long a record is retried, 2 min by default. One that a broker
	// may have written is retried until that is known, or the producer is closed.
	DeliveryTimeout time.Duration
	// ShutdownGrace bounds Close, and is 5 s by default.
	ShutdownGrace time.Duration
	// MaxBufferedBytes bounds the records that wait for a broker, and is 64 MiB by default.
	MaxBufferedBytes int
}

// Producer writes records, once each and with those of one key in order. A record is
// written when every in-sync replica has it.
type Producer struct {
	config    ProducerConfig
	telemetry *telemetry
	client    *client

	closing  sync.Once
	closeErr error

	mu     sync.Mutex
	closed bool
	// pending counts the records whose outcome has yet to be told.
	pending sync.WaitGroup
	// The failures since the last Flush that no caller was told of.
	failures     int
	firstFailure error
}

// NewProducer checks a configuration, and reports all its faults together. The producer
// reaches no broker until it is used, and must be closed.
func NewProducer(config ProducerConfig) (*Producer, error) {
	p := &Producer{config: config}
	var f faults
	p.config.complete(&f)
	orDefault(&f, "DeliveryTimeout", &p.config.DeliveryTimeout, 2*time.Minute)
	orDefault(&f, "ShutdownGrace", &p.config.ShutdownGrace, 5*time.Second)
	orDefault(&f, "MaxBufferedBytes", &p.config.MaxBufferedBytes, 64<<20)
	opts := []kgo.Opt{kgo.MaxBufferedBytes(p.config.MaxBufferedBytes)}
	if len(p.config.Brokers) > 0 && !slices.Contains(config.Options, nil) {
		p.config.checkOptions(&f, opts)
	}
	err := f.err()
	if err == nil {
		p.telemetry, err = newTelemetry(&p.config.Config, "")
	}
	if err == nil {
		p.client, err = p.config.newClient(context.Background(), opts)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Produce returns once the records are written. Its error has a [RecordError] for each that
// was not. If ctx ends first it returns that error, and the records may still be written.
//
// Their bytes must not change before they are written or have failed.
func (p *Producer) Produce(ctx context.Context, records ...Record) error {
	outcomes := make(chan error, len(records))
	for _, r := range records {
		p.ProduceAsync(ctx, r, func(_ Record, err error) { outcomes <- err })
	}
	var errs []error
	for range records {
		select {
		case err := <-outcomes:
			errs = append(errs, err)
		case <-ctx.Done():
			return errors.Join(append(errs, context.Cause(ctx))...)
		}
	}
	return errors.Join(errs...)
}

// ProduceAsync returns once the record is buffered, and ctx bounds only the wait for that.
//
// done is called once, with the record's partition and offset or with a [RecordError], and
// must not block. If it is nil, a failure goes to Config.OnError and to the next Flush.
func (p *Producer) ProduceAsync(ctx context.Context, record Record, done func(Record, error)) {
	if done == nil {
		done = p.noteFailure
	}
	if err := p.admit(ctx, record.Topic); err != nil {
		done(record, produceError(record, err))
		return
	}
	topic := p.telemetry.topic(record.Topic)
	ctx, end := topic.startSending(ctx)
	out := p.config.outgoing(ctx, record)

	// The end of a record's context fails those that share its batch, whoever they are from.
	delivery, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.config.DeliveryTimeout)
	defer context.AfterFunc(ctx, cancel)()
	p.client.Produce(delivery, out, func(r *kgo.Record, err error) {
		defer p.pending.Done()
		cancel()
		if errors.Is(err, kgo.ErrClientClosed) {
			err = fmt.Errorf("%w before a broker had confirmed it", ErrClosed)
		}
		topic.sent(err)
		if end(err); err != nil {
			done(record, produceError(record, err))
			return
		}
		done(recordOf(r, record.Topic), nil)
	})
}

// admit counts a record as pending, unless it cannot be produced.
func (p *Producer) admit(ctx context.Context, topic string) error {
	if err := cmp.Or(context.Cause(ctx), p.config.checkTopic(topic)); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	p.pending.Add(1)
	return nil
}

func (p *Producer) noteFailure(r Record, err error) {
	if err == nil {
		return
	}
	p.mu.Lock()
	if p.failures++; p.failures == 1 {
		p.firstFailure = err
	}
	p.mu.Unlock()
	p.telemetry.report(p.telemetry.topic(r.Topic), "a record could not be written", err)
}

// takeFailures returns, once, those that no caller was told of.
func (p *Producer) takeFailures() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures, first := p.failures, p.firstFailure
	p.failures, p.firstFailure = 0, nil
	if failures <= 1 {
		return first
	}
	return fmt.Errorf("%w, and %d more records have failed", first, failures-1)
}

// Flush returns once no record is buffered. Its error tells of those since the last Flush
// that failed with no function to call.
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	return p.takeFailures()
}

// Healthy returns nil if a broker can be reached. It takes 5 s at most.
func (p *Producer) Healthy(ctx context.Context) error {
	p.mu.Lock()
	closed := p.closed
	p.mu.Unlock()
	if closed {
		return ErrClosed
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return p.client.ping(ctx)
}

// Close refuses further records, and flushes for ShutdownGrace or until ctx ends. Each
// record that is left then fails, and Close returns [ErrTimeout]. It may be repeated.
func (p *Producer) Close(ctx context.Context) error {
	p.closing.Do(func() {
		p.mu.Lock()
		p.closed = true
		p.mu.Unlock()
		told := make(chan struct{})
		go func() {
			p.pending.Wait()
			close(told)
		}()
		var timeout error
		if pause(p.config.ShutdownGrace, told, ctx.Done()); !isClosed(told) {
			timeout = ErrTimeout
		}
		p.client.close()
		pause(cancelPatience, told, nil)
		p.closeErr = errors.Join(timeout, p.takeFailures())
	})
	return p.closeErr
}
