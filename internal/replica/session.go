package replica

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/replica/stream"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	// The bounds on what a follower may ask for.
	minPollWait, maxPollWait = 10 * time.Millisecond, time.Minute
	maxAnswerBytes           = 64 << 20
	// maxWaitingFeeds bounds the positions that name nothing which this node leads.
	maxWaitingFeeds = 1 << 20
)

// session is the leader's end of one follower's stream.
//
// One goroutine reads, and answers a poll itself if there is news already. A
// second answers the polls that had to wait.
type session struct {
	m      *Manager
	hello  stream.Hello
	agenda agenda

	metadataChanged atomic.Bool
	stop            context.CancelFunc
	ended           chan struct{}

	turn    iolock.Mutex // guards the rest, and the feeds
	conn    *peer.Conn
	feeds   map[stream.Key]*feed
	waiting map[*feed]struct{} // those that are not attached
	polled  bool               // a poll awaits its answer
	answer  wire.Replies
}

func newSession(m *Manager, hello stream.Hello, stop context.CancelFunc) *session {
	hello.MaxWait = min(max(hello.MaxWait, minPollWait), maxPollWait)
	hello.MaxBytes = min(max(hello.MaxBytes, 1), maxAnswerBytes)
	s := &session{
		m: m, hello: hello, stop: stop, ended: make(chan struct{}),
		feeds: make(map[stream.Key]*feed), waiting: make(map[*feed]struct{}),
	}
	s.agenda.init()
	return s
}

func (s *session) run(ctx context.Context, conn *peer.Conn) error {
	s.conn = conn
	both, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	both.Go(s.listen)
	both.Go(func() error { return s.attend(ctx) })
	err := both.Wait()

	for _, f := range s.feeds {
		s.drop(f)
	}
	s.agenda.timer.Stop()
	return err
}

// listen takes in the follower's frames.
func (s *session) listen() error {
	patience := s.hello.MaxWait + s.m.opts.Settings.Replication.SocketTimeout
	for {
		body, err := s.conn.Receive(patience)
		if err != nil {
			return err
		}
		s.turn.Lock()
		err = s.receive(body)
		s.turn.Unlock()
		if err != nil {
			return err
		}
	}
}

// attend answers a waiting poll when its time comes.
func (s *session) attend(ctx context.Context) error {
	for {
		due := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.agenda.wake:
		case <-s.agenda.timer.C:
			due = true
		}
		s.turn.Lock()
		err := s.tryAnswer(due)
		s.turn.Unlock()
		if err != nil {
			return err
		}
	}
}

func (s *session) receive(body []byte) error {
	positions, poll, err := stream.OpenPositions(body)
	if err != nil {
		return err
	}
	for len(positions) > 0 {
		var at stream.Position
		if positions, err = at.Decode(positions); err != nil {
			return err
		}
		s.move(&at)
		if len(s.waiting) > maxWaitingFeeds {
			return fmt.Errorf("it follows more than %d partitions that this node does not lead", maxWaitingFeeds)
		}
	}
	if !poll {
		return nil
	}
	s.polled = true
	return s.tryAnswer(false)
}

// move takes in one position.
func (s *session) move(at *stream.Position) {
	f := s.feeds[at.Key]
	if f != nil && (at.Forget || at.Epoch != f.position.Epoch) {
		s.drop(f)
		f = nil
	}
	if at.Forget {
		return
	}
	if f == nil {
		f = &feed{session: s}
		s.feeds[at.Key] = f
	}
	f.position = *at
	s.place(f)
}

// place brings a feed's position to its partition. A follower may learn of an
// election before the winner does, and its position then waits for the metadata.
func (s *session) place(f *feed) {
	if f.lead == nil {
		p, err := s.m.PartitionByID(f.position.Topic, f.position.Index)
		if err != nil || !p.attach(f) {
			s.waiting[f] = struct{}{}
			return
		}
		delete(s.waiting, f)
	}
	f.partition.hear(f)
}

func (s *session) drop(f *feed) {
	if f.lead != nil {
		f.partition.detach(f)
		f.partition, f.lead = nil, nil
	}
	delete(s.feeds, f.position.Key)
	delete(s.waiting, f)
}

// tryAnswer answers the poll, if there is one, unless it is better left to wait.
// The follower's log does not move while it polls, so its positions are current.
func (s *session) tryAnswer(due bool) error {
	if !s.polled {
		return nil
	}
	if s.metadataChanged.Swap(false) {
		for f := range s.waiting {
			s.place(f)
		}
	}
	for s.polled {
		feeds, ok := s.agenda.take(due, s.hello.MaxWait)
		if !ok {
			return nil
		}
		left, within := s.compose(feeds)
		s.polled = !due && len(s.answer.Bytes) == stream.EmptyFrameSize
		s.agenda.putBack(left, within, !s.polled)
	}
	err := s.conn.SendFrames(&s.answer)
	s.answer.Reset()
	return err
}

// compose fills the answer with the news of some feeds. It returns those that
// have more to say, and how soon.
func (s *session) compose(feeds []*feed) (left []*feed, within time.Duration) {
	d := draft{out: &s.answer, room: s.hello.MaxBytes}
	s.answer.Bytes = stream.BeginNews(s.answer.Bytes[:0])
	left, within = feeds[:0], whenever
	for _, f := range feeds {
		if again := f.tell(&d); again != whenever {
			left, within = append(left, f), min(within, again)
		}
	}
	clear(feeds[len(left):])
	stream.EndNews(s.answer.Bytes, d.spliced)
	return left, within
}
