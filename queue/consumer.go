package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// leaveTimeout bounds the farewell to the group, without which it waits for a session to end.
const leaveTimeout = 2 * time.Second

// Consumer handles the records of its share of a group's partitions.
type Consumer struct {
	config    ConsumerConfig
	telemetry *telemetry
	poller    poller
	committer committer

	// Set by Run, which then closes started. The client's callbacks wait for that.
	client   *client
	handling context.Context // has Run's values, and ends when the consumer can wait no longer
	started  chan struct{}

	stopping context.Context // its cause is the failure that ends Run, or ErrClosed
	stop     context.CancelCauseFunc
	hurried  context.Context // ends when a caller of Close runs out of time
	hurry    context.CancelFunc
	stopped  chan struct{}
	closeErr error // read only after stopped is closed

	share     atomic.Int64  // of the buffer, for each lane
	suspicion chan struct{} // a topic may have been replaced

	mu       sync.Mutex
	claimed  bool // by Run, or by a Close that came first
	lanes    map[partition]*lane
	groupErr error // why the consumer is out of its group, if it is
}

// partition has the topic's name as the broker does.
type partition struct {
	topic string
	index int32
}

// NewConsumer checks a configuration, and reports all its faults together. The consumer
// reaches no broker until it is Run.
func NewConsumer(config ConsumerConfig) (*Consumer, error) {
	c := &Consumer{config: config, lanes: make(map[partition]*lane), started: make(chan struct{}), stopped: make(chan struct{})}
	c.poller.consumer, c.committer.consumer, c.committer.turn = c, c, make(chan struct{}, 1)
	c.suspicion = make(chan struct{}, 1)
	var f faults
	c.config.complete(&f)
	if len(f) == 0 || len(config.Options) > 0 && config.Group != "" && len(c.config.Brokers) > 0 && !slices.Contains(config.Options, nil) {
		c.checkOptions(&f)
	}
	if err := f.err(); err != nil {
		return nil, err
	}
	var err error
	if c.telemetry, err = newTelemetry(&c.config.Config, config.Group); err != nil {
		return nil, err
	}
	c.stopping, c.stop = context.WithCancelCause(context.Background())
	c.hurried, c.hurry = context.WithCancel(context.Background())
	return c, nil
}

func (c *Consumer) checkOptions(f *faults) {
	if probe := c.config.checkOptions(f, c.options()); probe != nil {
		limit := probe.OptValue(kgo.RebalanceTimeout).(time.Duration)
		f.addIf(c.config.RevokeGrace >= limit,
			"RevokeGrace, %v, is not below the group's rebalance time-out, %v: raise that with kgo.RebalanceTimeout", c.config.RevokeGrace, limit)
	}
}

func (c *Consumer) options() []kgo.Opt {
	config := &c.config
	opts := slices.Concat(config.subscription(), config.Fetch.options(), []kgo.Opt{
		kgo.ConsumerGroup(config.Group), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(c.assigned), kgo.OnPartitionsRevoked(c.revoked), kgo.OnPartitionsLost(c.lost),
		kgo.WithHooks(groupWatcher{c}), kgo.OnOffsetsFetched(checkFetchedOffsets), kgo.AdjustFetchOffsetsFn(c.locate),
		// An error that ought to pass may not, and its partition would stand still in silence.
		kgo.KeepRetryableFetchErrors(),
		kgo.ConsumeStartOffset(kgo.NoResetOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A commit that stopped short of a transaction's marker would show as lag, and as
		// a loss once retention had taken the marker.
		kgo.KeepControlRecords(),
	})
	if !config.ReadUncommitted {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if config.Protocol == ConsumerProtocol {
		opts = append(opts, kgo.ServerSideBalancer())
	}
	if config.InstanceID != "" {
		opts = append(opts, kgo.InstanceID(config.InstanceID))
	}
	return opts
}

// Run consumes until ctx is done or Close is called, and then shuts down as Close does,
// and returns nil. Anything else that stops it is its error: a [RecordError], a
// [LossError], [ErrCommitFailed], [ErrTopicReplaced], or a refusal that no retry would mend.
//
// A consumer runs once. Handlers' contexts have the values of ctx.
func (c *Consumer) Run(ctx context.Context) error {
	if !c.claim() {
		if c.stopping.Err() != nil && !isClosed(c.started) {
			return ErrClosed
		}
		return ErrAlreadyRun
	}
	defer close(c.stopped)
	defer context.AfterFunc(ctx, func() { c.stop(ErrClosed) })()
	var abandon context.CancelFunc
	c.handling, abandon = context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(c.hurried, abandon)()

	var err error
	if c.client, err = c.config.newClient(context.Background(), c.options()); err != nil {
		c.stop(err)
		return fmt.Errorf("queue: %w", err)
	}
	close(c.started)
	stopObserving := c.telemetry.observe(c.allLanes)
	var background sync.WaitGroup
	background.Go(func() { c.committer.run(c.handling) })
	background.Go(func() { c.watchProgress(c.handling) })
	background.Go(func() { c.watchTopics(c.stopping) })

	c.poller.run(c.stopping)

	c.closeErr = c.release(c.allLanes(), c.config.ShutdownGrace)
	abandon()
	background.Wait()
	stopObserving()
	c.leave()
	if err := context.Cause(c.stopping); err != ErrClosed { //nolint:errorlint // a handler's error may wrap it
		return err
	}
	return nil
}

// claim reports whether it is the first call.
func (c *Consumer) claim() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := !c.claimed
	c.claimed = true
	return first
}

func (c *Consumer) leave() {
	c.committer.close()
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := c.client.LeaveGroupContext(ctx); err != nil {
		c.telemetry.logger.Info("could not leave the group, which will notice by itself", "error", err)
	}
	c.client.close()
}

// Close stops the consumer. Handlers that are at work get ShutdownGrace, and then their
// contexts end. What has finished is committed.
//
// It returns [ErrTimeout] if a handler had to be cancelled, and [ErrCommitFailed] if that
// commit failed. If ctx ends first, it cancels the handlers and returns at once, and the
// rest goes on without it. It may be repeated.
func (c *Consumer) Close(ctx context.Context) error {
	c.stop(ErrClosed)
	if c.claim() {
		close(c.stopped)
	}
	select {
	case <-c.stopped:
	case <-ctx.Done():
		c.hurry()
	}
	select {
	case <-c.stopped:
		return c.closeErr
	default:
		return errors.Join(ErrTimeout, context.Cause(ctx))
	}
}

// fail ends Run with err, or reports it if Run is ending already.
func (c *Consumer) fail(topic *topicTelemetry, err error) {
	if c.stop(err); context.Cause(c.stopping) != err { //nolint:errorlint // it is about this very error
		c.telemetry.report(topic, "a failure came while the consumer was stopping", err)
	}
}

func (c *Consumer) lane(p partition) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lanes[p]
}

func (c *Consumer) allLanes() []*lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.lanes))
}
