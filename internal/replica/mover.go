package replica

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/odradek-mq/odradek/internal/chans"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/iolock"
	"github.com/odradek-mq/odradek/internal/storage/log"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// maxPreferences bounds the replicas that are given a directory before they exist.
const maxPreferences = 100_000

// mover takes replicas from one of the node's directories to another.
type mover struct {
	m        *Manager
	slots    *semaphore.Weighted
	throttle throttle
	running  sync.WaitGroup

	requests iolock.Mutex // held to begin or redirect a move
	closed   bool

	mu        sync.Mutex
	moves     map[*Partition]*move
	preferred map[replicaName]string // paths
}

type move struct {
	to     *logdir.Dir
	cancel context.CancelFunc
	ended  chan struct{}
}

// replicaName is a partition as a client names it, which may be before its topic exists.
type replicaName struct {
	topic string
	index int32
}

func newMover(m *Manager) *mover {
	return &mover{
		m: m, slots: semaphore.NewWeighted(int64(m.opts.Settings.Disks.MoveThreads)),
		moves: make(map[*Partition]*move), preferred: make(map[replicaName]string),
	}
}

// close follows the end of the Manager's context.
func (v *mover) close() {
	v.requests.Lock()
	v.closed = true
	v.requests.Unlock()
	v.running.Wait()
}

// MoveReplica has this node's replica of a partition go to the directory with an absolute
// path, in place of any that it was going to. It does not wait for that. If the node has
// no such replica it says so, and will create it there if it gets one.
func (m *Manager) MoveReplica(topic string, index int32, path string) error {
	to, err := m.dirAt(path)
	switch {
	case err != nil:
		return err
	case to.Err() != nil:
		return to.Err()
	case m.opts.Dirs.Cordoned(to):
		return kerr.InvalidReplicaAssignment
	}
	p, err := m.Partition(topic, index)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.NotLeaderForPartition) {
		m.mover.prefer(replicaName{topic, index}, to)
	}
	if errors.Is(err, kerr.NotLeaderForPartition) {
		return kerr.ReplicaNotAvailable
	} else if err != nil {
		return err
	}
	return m.mover.direct(p, to)
}

func (v *mover) prefer(name replicaName, dir *logdir.Dir) {
	if controller.CheckTopicName(name.topic) != nil {
		return // No topic will have the name, which may be 32 KiB long.
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.preferred) == maxPreferences {
		clear(v.preferred)
	}
	v.preferred[name] = dir.Path()
}

// preferredFor returns, once, the directory that a new replica was asked to be in, or nil.
func (v *mover) preferredFor(id ids.Partition) *logdir.Dir {
	v.mu.Lock()
	defer v.mu.Unlock()
	name := replicaName{id.Topic, id.Index}
	path, ok := v.preferred[name]
	if !ok {
		return nil
	}
	delete(v.preferred, name)
	return v.m.opts.Dirs.DirAt(path)
}

// resumeInterrupted begins the moves again that a stop or a failure cut short.
func (v *mover) resumeInterrupted() {
	for _, dir := range v.m.opts.Dirs.Dirs() {
		for _, intent := range dir.TakeInterrupted() {
			if p, err := v.m.PartitionByID(intent.Topic, intent.Index); err == nil && !v.isMoving(p) {
				v.judge(p, dir, v.direct(p, dir))
			}
		}
	}
}

func (v *mover) moveOf(p *Partition) *move {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.moves[p]
}

func (v *mover) isMoving(p *Partition) bool { return v.moveOf(p) != nil }

// cancel does not wait. A move that begins later finds its log closed.
func (v *mover) cancel(p *Partition) {
	if mv := v.moveOf(p); mv != nil {
		mv.cancel()
	}
}

// direct has a replica end up in a directory.
func (v *mover) direct(p *Partition, to *logdir.Dir) error {
	v.requests.Lock()
	defer v.requests.Unlock()
	if earlier := v.moveOf(p); earlier != nil && earlier.to == to {
		return nil
	} else if earlier != nil {
		earlier.cancel()
		<-earlier.ended
	}
	if v.closed {
		return kerr.ReplicaNotAvailable
	} else if p.log.Dir() == to {
		return nil
	}
	copying, err := p.log.BeginMove(to)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(v.m.closing)
	mv := &move{to: to, cancel: cancel, ended: make(chan struct{})}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.moves[p] = mv
	v.running.Go(func() {
		defer close(mv.ended)
		defer cancel()
		if err := v.run(ctx, p, copying); err == nil || v.m.closing.Err() == nil {
			copying.End()
			v.judge(p, to, err)
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.moves, p)
	})
	return nil
}

func (v *mover) run(ctx context.Context, p *Partition, copying *logdir.Move) error {
	if err := v.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer v.slots.Release(1)
	from := p.log.Dir()
	err := copying.Run(func(n int) error { return v.pace(ctx, n) }, func() error {
		// Commits wait from the switch until the controller has heard of it.
		ready := func() bool { return from.Err() != nil || v.m.opts.Cluster.InTouch() && !p.owesDir(p.role.Load()) }
		if await(ctx, ready) {
			p.dropFormerCopy()
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	v.m.opts.Logger.Info("moved a replica to another directory", "partition", p.ID().String(), "from", from.Path(), "to", p.log.Dir().Path())
	v.m.reports.add(p)
	p.dropFormerCopy()
	if p.log.Dir().Err() != nil {
		p.notify()
	}
	return nil
}

// pace waits until n more bytes may be copied.
func (v *mover) pace(ctx context.Context, n int) error {
	for ctx.Err() == nil {
		rate := v.m.live.Load().MoveThrottle
		if rate == unthrottled {
			break
		}
		if v.throttle.allow(rate, n) > 0 {
			v.throttle.spend(rate, n, false)
			break
		}
		chans.Sleep(ctx, throttlePause)
	}
	return ctx.Err()
}

func (v *mover) judge(p *Partition, to *logdir.Dir, err error) {
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, log.ErrClosed) {
		v.m.opts.Logger.Error("gave up moving a replica, which stays where it is", "partition", p.ID().String(), "to", to.Path(), "error", err)
	}
}
