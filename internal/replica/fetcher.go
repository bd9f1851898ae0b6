package replica

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
)

const (
	// The pause before a fetcher dials again doubles from the first to the second.
	minRedialPause, maxRedialPause = 5 * time.Millisecond, 250 * time.Millisecond
	// quietOutage is how long a leader may be out of reach before that is logged.
	// A failover takes less.
	quietOutage = 5 * time.Second
	// maxPositionsPerFrame bounds a follower's frame.
	maxPositionsPerFrame = 4096
)

// fetcher is a follower's end of the stream from one leader.
//
// One goroutine polls, and copies what it gets. A second sends the positions that
// change while the first waits for an answer.
type fetcher struct {
	m      *Manager
	leader ids.NodeID
	stop   context.CancelFunc // nil until it runs; only Apply uses it
	wake   chan struct{}      // there are positions to send, and no poll to take them

	turn    iolock.Mutex // held to copy and to send; guards the next four
	frame   []byte
	spare   []*subscription
	resting []*subscription // throttled or backing off: to be sent again when rest fires
	rest    *time.Timer

	mu            sync.Mutex
	subscriptions map[stream.Key]*subscription
	queue         []*subscription // whose positions are to be sent; empty unless connected
	connected     bool
	pollComing    bool
}

// fetcherFor returns the fetcher for a leader. A new one runs after reviewFetchers.
func (m *Manager) fetcherFor(leader ids.NodeID) *fetcher {
	f := m.fetchers[leader]
	if f == nil {
		f = &fetcher{
			m: m, leader: leader, wake: make(chan struct{}, 1), rest: time.NewTimer(whenever),
			subscriptions: make(map[stream.Key]*subscription),
		}
		m.fetchers[leader] = f
	}
	return f
}

// reviewFetchers starts the new fetchers, and ends those with nothing to follow.
func (m *Manager) reviewFetchers() {
	for leader, f := range m.fetchers {
		if f.stop == nil {
			ctx, stop := context.WithCancel(m.closing)
			f.stop = stop
			m.running.Go(func() { f.run(ctx) })
		}
		f.mu.Lock()
		idle := len(f.subscriptions) == 0
		f.mu.Unlock()
		if idle {
			f.stop()
			delete(m.fetchers, leader)
		}
	}
}

func (f *fetcher) run(ctx context.Context) {
	defer f.rest.Stop()
	pause, lost, logged := minRedialPause, time.Now(), false
	for {
		heard, err := f.converse(ctx)
		if ctx.Err() != nil {
			return
		}
		if heard {
			pause, lost, logged = minRedialPause, time.Now(), false
		}
		if !logged && time.Since(lost) > quietOutage {
			f.m.opts.Logger.Warn("cannot copy from a leader; trying again", "leader", f.leader, "error", err)
			logged = true
		}
		if !chans.Sleep(ctx, pause) {
			return
		}
		pause = min(2*pause, maxRedialPause)
	}
}

func (f *fetcher) dial(ctx context.Context) (*peer.Conn, error) {
	image, settings := f.m.image.Load(), f.m.opts.Settings
	return f.m.dial(ctx, f.leader, peer.Replication, stream.Hello{
		ClusterID: image.ClusterID, Leader: f.leader, Follower: f.m.opts.NodeID, Epoch: f.m.epoch,
		MaxWait: settings.Replication.FetchWait, MaxBytes: settings.Replication.FetchResponseMaxBytes,
	}, nil)
}

// converse runs one stream to its end, and reports whether the leader ever answered.
func (f *fetcher) converse(ctx context.Context) (heard bool, err error) {
	conn, err := f.dial(ctx)
	if err != nil {
		return false, err
	}
	f.setConnected(true)
	defer f.setConnected(false)
	both, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	both.Go(func() error { return f.poll(conn, &heard) })
	both.Go(func() error { return f.keepInformed(ctx, conn) })
	err = both.Wait()
	return heard, err
}

// setConnected empties the queue. A new stream knows nothing, so it gets every position.
func (f *fetcher) setConnected(connected bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.queue {
		s.queued = false
	}
	f.queue, f.connected, f.pollComing = nil, connected, true
	for _, s := range f.subscriptions {
		f.enqueue(s)
	}
}

// enqueue is called with f.mu held.
func (f *fetcher) enqueue(s *subscription) {
	if s.queued || s.ended || !f.connected {
		return
	}
	s.queued, f.queue = true, append(f.queue, s)
	if !f.pollComing {
		chans.Signal(f.wake)
	}
}

func (f *fetcher) poll(conn *peer.Conn, heard *bool) error {
	// A silent stream is replaced in time to stay in the ISR.
	settings := &f.m.opts.Settings.Replication
	patience := settings.FetchWait + min(settings.SocketTimeout, max(settings.LagTimeMax/3, time.Second))
	var answer []byte
	for {
		f.turn.Lock()
		err := f.takeIn(answer)
		if err == nil {
			err = f.send(conn, true)
		}
		f.turn.Unlock()
		if err != nil {
			return err
		}
		if answer, err = conn.Receive(patience); err != nil {
			return err
		}
		*heard = true
	}
}

// takeIn hands each news of an answer to its partition.
func (f *fetcher) takeIn(answer []byte) error {
	for len(answer) > 0 {
		var news stream.News
		records, rest, err := news.Decode(answer)
		if err != nil {
			return err
		}
		f.mu.Lock()
		s := f.subscriptions[news.Key]
		f.pollComing = true
		f.mu.Unlock()
		if s != nil && s.epoch == news.Epoch {
			s.takeIn(&news, records)
		}
		answer = rest
	}
	return nil
}

// keepInformed sends the positions that cannot wait for the next poll.
func (f *fetcher) keepInformed(ctx context.Context, conn *peer.Conn) error {
	for {
		rested := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.wake:
		case <-f.rest.C:
			rested = true
		}
		f.turn.Lock()
		if rested {
			for _, s := range f.resting {
				s.resting = false
				s.moved()
			}
			f.resting = nil
		}
		err := f.send(conn, false)
		f.turn.Unlock()
		if err != nil {
			return err
		}
	}
}

// send sends the queued positions, and then polls if asked to. f.turn is held.
func (f *fetcher) send(conn *peer.Conn, poll bool) error {
	f.mu.Lock()
	queue := f.queue
	f.queue, f.pollComing = f.spare, f.pollComing && !poll
	for _, s := range queue {
		s.queued = false
	}
	f.mu.Unlock()
	defer clear(queue)
	f.spare = queue[:0]

	for rest := queue; len(rest) > 0 || poll; {
		n := min(len(rest), maxPositionsPerFrame)
		last := n == len(rest)
		f.frame = stream.BeginPositions(f.frame[:0], poll && last)
		for _, s := range rest[:n] {
			position, rests := s.position()
			f.frame = position.AppendTo(f.frame)
			if rests {
				f.putToRest(s)
			}
		}
		if err := conn.Send(f.frame); err != nil || last {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// putToRest is called with f.turn held.
func (f *fetcher) putToRest(s *subscription) {
	if s.resting {
		return
	}
	if len(f.resting) == 0 {
		f.rest.Reset(throttlePause)
	}
	s.resting, f.resting = true, append(f.resting, s)
}
