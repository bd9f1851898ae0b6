package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// committer commits the marks of lanes, one commit at a time.
type committer struct {
	consumer *Consumer
	turn     chan struct{} // holds a token during a commit, and guards the rest
	writer   transactor
}

// run commits at intervals. Under AtMostOnce the lanes do, and this has only a start or
// the far side of a gap to commit.
func (k *committer) run(ctx context.Context) {
	ticks := time.NewTicker(k.consumer.config.CommitInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		if err := k.commit(ctx, k.consumer.allLanes()); err != nil && ctx.Err() == nil {
			k.judge(err)
		}
	}
}

// judge deals with a commit that has failed, and will be made again.
func (k *committer) judge(err error) {
	switch c := k.consumer; {
	case isFatal(err) || isPermanent(err):
		c.fail(nil, err)
	case isRebalance(err):
		c.telemetry.logger.Debug("a commit has to wait for a rebalance", "error", err)
	default:
		c.telemetry.report(nil, "cannot commit; trying again", err)
	}
}

// commitLast commits lanes that are about to be given up, and keeps trying for a while.
func (k *committer) commitLast(lanes []*lane) error {
	ctx, cancel := context.WithTimeout(context.Background(), min(lastCommitTimeout, k.consumer.config.CommitTimeout))
	defer cancel()
	for {
		err := k.commit(ctx, lanes)
		// A member that is out of its group stays so until these lanes are given up.
		hopeless := isFatal(err) || isPermanent(err) || isAny(err, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.FencedMemberEpoch)
		if err == nil || hopeless || !pause(claimPause, ctx.Done(), nil) {
			return err
		}
	}
}

// commit commits whatever some lanes have to, and tells each the outcome.
func (k *committer) commit(ctx context.Context, lanes []*lane) (err error) {
	if len(uncommitted(lanes)) == 0 {
		return nil
	}
	defer func() {
		if err != nil {
			k.consumer.suspect(err)
			err = fmt.Errorf("%w: %w", ErrCommitFailed, err)
		}
	}()
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return fmt.Errorf("an earlier commit has not ended: %w", ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, k.consumer.config.CommitTimeout)
	defer cancel()

	if err := k.writer.recover(ctx, k.consumer); err != nil {
		return err
	}
	work := uncommitted(lanes)
	// Even with no outputs: nothing fences a plain commit, which could arrive late and undo a transaction's.
	if k.consumer.config.Delivery == ExactlyOnce && len(work) > 0 {
		return k.writer.commit(ctx, k.consumer, work)
	}
	return k.commitOffsets(ctx, work)
}

func uncommitted(lanes []*lane) (work []progress) {
	for _, l := range lanes {
		if p, due := l.uncommitted(); due {
			work = append(work, p)
		}
	}
	return work
}

// checkOwned follows the reading of the generation that a commit is sent under. A member
// that has lost a partition and joined again would otherwise be taken for its owner.
func checkOwned(work []progress) error {
	if slices.ContainsFunc(work, func(p progress) bool { return p.lane.isEnded() }) {
		return errRebalancing
	}
	return nil
}

func (k *committer) commitOffsets(ctx context.Context, work []progress) error {
	offsets := make(map[string]map[int32]kgo.EpochOffset)
	for _, p := range work {
		if offsets[p.lane.id.topic] == nil {
			offsets[p.lane.id.topic] = make(map[int32]kgo.EpochOffset)
		}
		offsets[p.lane.id.topic][p.lane.id.index] = p.mark
	}
	var sent atomic.Bool
	ctx = kgo.PreCommitFnContext(ctx, func(*kmsg.OffsetCommitRequest) error {
		sent.Store(true)
		return checkOwned(work)
	})
	var answers map[partition]error
	var err error
	k.consumer.client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err == nil {
			answers = commitAnswers(req, resp)
		} else if !sent.Load() {
			err = errRebalancing // the client holds commits back while it joins
		}
	})

	var worst error
	for _, p := range work {
		outcome, answered := answers[p.lane.id]
		if !answered {
			outcome = cmp.Or(err, errors.New("the broker has not answered for a partition"))
		}
		if p.settle(outcome); outcome != nil && (worst == nil || isRebalance(worst) || isFatal(outcome)) {
			worst = outcome
		}
	}
	return worst
}

// commitAnswers returns the outcome for each partition. A reply may name topics by id alone.
func commitAnswers(req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) map[partition]error {
	names := make(map[[16]byte]string)
	for _, t := range req.Topics {
		names[t.TopicID] = t.Topic
	}
	answers := make(map[partition]error)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			answers[partition{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}] = kerr.ErrorForCode(p.ErrorCode)
		}
	}
	return answers
}

// close waits for a commit in progress, whose context has ended or soon will.
func (k *committer) close() {
	k.turn <- struct{}{}
	defer func() { <-k.turn }()
	k.writer.close()
}
