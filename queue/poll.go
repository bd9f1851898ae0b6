package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// poller deals fetched records out to the lanes, and never waits for one.
type poller struct {
	consumer *Consumer
	// Only its goroutine uses these. polled counts bytes, and swept is what that was at the last sweep.
	polled, swept int64
	nudged        time.Time

	mu        sync.Mutex
	chores    []func()
	interrupt context.CancelFunc
}

// between has the poller's goroutine run a chore, with no records in hand.
func (p *poller) between(chore func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.chores = append(p.chores, chore); p.interrupt != nil {
		p.interrupt()
	}
}

func (p *poller) run(stopping context.Context) {
	for stopping.Err() == nil {
		ctx, interrupt := context.WithCancel(stopping)
		p.mu.Lock()
		chores := p.chores
		p.chores, p.interrupt = nil, interrupt
		p.mu.Unlock()
		for _, chore := range chores {
			chore()
		}
		for ctx.Err() == nil {
			p.deal(ctx, p.consumer.client.PollRecords(ctx, p.consumer.config.Fetch.MaxRecords))
		}
		interrupt()
	}
}

func (p *poller) deal(ctx context.Context, fetches kgo.Fetches) {
	c := p.consumer
	// The records that follow a truncation may come in the same poll as the news of it.
	fetches.EachError(func(topic string, index int32, err error) {
		if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
			if l := c.lane(partition{topic, index}); l != nil {
				l.truncated(loss)
			}
		}
	})
	c.identify(fetches)
	traced := c.telemetry.polled(fetches)
	fetches.EachPartition(func(f kgo.FetchTopicPartition) {
		l := c.lane(partition{f.Topic, f.Partition})
		if l != nil && len(f.Records) > 0 {
			size := sizeOf(f.Records)
			p.polled += size
			l.push(chunk{records: f.Records, size: size, polledAt: p.polled}, f.HighWatermark, traced)
		}
		if f.Err != nil && !errors.Is(f.Err, ctx.Err()) {
			p.judge(l, f.Topic, f.Err)
		}
	})
	p.sweep()
}

// quietFetchFailures is how many errors a partition may have unreported between two records,
// if they are of the kind that a change of leader brings.
const quietFetchFailures = 3

// judge deals with an error of a poll. l is nil unless it is about an open partition.
func (p *poller) judge(l *lane, topic string, err error) {
	c := p.consumer
	c.suspect(err)
	var about *topicTelemetry
	_, truncated := errors.AsType[*kgo.ErrDataLoss](err)
	_, session := errors.AsType[*kgo.ErrGroupSession](err)
	switch {
	case truncated:
		return
	case l != nil && errors.Is(err, kerr.OffsetOutOfRange):
		l.outOfRange()
		return
	case l != nil:
		about, err = l.topic, fmt.Errorf("queue: fetching partition %d of topic %q: %w", l.id.index, l.topic.name, err)
		if failures := l.fetchFailed(err); failures <= quietFetchFailures && kerr.IsRetriable(err) {
			return
		}
	case session:
		err = fmt.Errorf("queue: group %q: %w", c.config.Group, err)
	case topic == "":
		err = fmt.Errorf("queue: fetching: %w", err)
		for _, l := range c.allLanes() { // the client does not say whose fetch it was
			l.fetchFailed(err)
		}
	default:
		err = fmt.Errorf("queue: fetching topic %q: %w", c.config.unqualify(topic), err)
	}
	if isFatal(err) {
		c.fail(about, err)
	} else {
		c.telemetry.report(about, "cannot fetch; trying again", err)
	}
}

// sweep has records that have waited long let go of their responses. A few records of a
// slow partition in each of many large ones would otherwise hold them all.
func (p *poller) sweep() {
	if p.polled-p.swept < int64(p.consumer.config.Fetch.MaxBufferedBytes) {
		return
	}
	for _, l := range p.consumer.allLanes() {
		l.detachUpTo(p.swept)
	}
	p.swept = p.polled
}

const (
	// nudgeDelay is how long a resumed partition waits for records before it is nudged.
	nudgeDelay = 50 * time.Millisecond
	// nudgeInterval spaces the nudges, each of which gives up all fetches in flight.
	nudgeInterval = 250 * time.Millisecond
)

// nudge gets a lane that was resumed into a fetch. The one in flight to its broker lacks
// it, and may wait for all of Fetch.MaxWait if the other partitions are idle.
func (p *poller) nudge(l *lane) {
	position, starved := l.starved()
	if !starved {
		return
	}
	if wait := nudgeInterval - time.Since(p.nudged); wait > 0 {
		p.nudgeAfter(wait, l)
		return
	}
	p.nudged = time.Now()
	p.seek(l, position)
}

func (p *poller) nudgeAfter(wait time.Duration, l *lane) {
	time.AfterFunc(wait, func() {
		if _, starved := l.starved(); starved {
			p.between(func() { p.nudge(l) })
		}
	})
}

// seek has the next fetch of a lane begin at a place. It is for a chore.
func (p *poller) seek(l *lane, to kgo.EpochOffset) {
	// franz-go ignores a seek to where it believes itself to be.
	for _, place := range []kgo.EpochOffset{{Epoch: to.Epoch, Offset: to.Offset + 1}, to} {
		p.consumer.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{l.id.topic: {l.id.index: place}})
	}
}
