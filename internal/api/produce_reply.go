package api

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/wire"
)

const (
	// produceEntrySize is roughly what one partition of a Produce takes in
	// memory, and so is one record error with its message.
	produceEntrySize = 352

	// maxKeptEntries is the largest produceReply that is worth recycling.
	maxKeptEntries = 4096

	// maxRecordErrors bounds the records blamed in one response, over all its
	// partitions: a few compressed bytes can earn hundreds of messages.
	maxRecordErrors = 4096
)

// produceReply is a Produce from its decoding until it is answered.
type produceReply struct {
	service       *Service
	correlationID int32
	version       int16
	receipt

	req       wire.ProduceRequest
	resp      wire.ProduceResponse
	allowance batch.Allowance
	writes    []write // that need not wait for a coordinator
	crew      crew
	catchUp   catchUp

	failing      sync.Mutex // guards these and resp.Endpoints while the crew works
	firstError   int16
	recordErrors int
	failedNames  int // bytes; an unknown topic's name can be any length

	commits   []replica.Commit // one for each of resp.Partitions
	committed int              // commits[:committed] are done
	deadline  time.Time        // set if any had to be waited for
}

func (s *Service) newProduceReply(r *Request) *produceReply {
	p, ok := s.produceReplies.Get().(*produceReply)
	if !ok {
		p = new(produceReply)
	}
	p.service, p.correlationID, p.version, p.receipt = s, r.correlationID, r.Version, r.receipt
	p.allowance.Done = r.done
	return p
}

// recycle keeps p's lists for another request, emptied so that they pin nothing.
func (p *produceReply) recycle() {
	if cap(p.req.Partitions) > maxKeptEntries {
		return
	}
	s := p.service
	*p = produceReply{
		req:     wire.ProduceRequest{Partitions: emptied(p.req.Partitions)},
		resp:    wire.ProduceResponse{Partitions: emptied(p.resp.Partitions)},
		commits: emptied(p.commits),
		writes:  p.writes,
		crew:    crew{help: p.crew.help},
	}
	s.produceReplies.Put(p)
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// add makes room for a partition's outcome, and returns where.
func (p *produceReply) add(topic wire.Topic, index int32) (at int) {
	p.commits = append(p.commits, replica.Commit{})
	p.resp.Partitions = append(p.resp.Partitions, wire.ProduceResult{Topic: topic, Index: index})
	return len(p.commits) - 1
}

// settle records the outcome of a write.
func (p *produceReply) settle(w *write, appended replica.Appended, err error) {
	if w.illFramed != nil {
		appended, err = notAppended(), w.illFramed
	}
	result := &p.resp.Partitions[w.at]
	if err != nil {
		appended = replica.Appended{BaseOffset: ids.NoOffset, LogAppendTime: ids.NoTimestamp, LogStart: appended.LogStart}
		p.fail(result, err)
	}
	p.commits[w.at] = appended.Commit
	result.BaseOffset, result.LogAppendTime, result.LogStart = appended.BaseOffset, appended.LogAppendTime, appended.LogStart
}

func (p *produceReply) fail(result *wire.ProduceResult, err error) {
	p.failing.Lock()
	defer p.failing.Unlock()
	result.ErrorCode, result.ErrorMessage = reject.Code(err), reject.Message(err)
	p.firstError = cmp.Or(p.firstError, result.ErrorCode)
	p.failedNames += len(result.Topic.Name)
	if faults, ok := errors.AsType[*batch.RecordErrors](err); ok {
		for _, fault := range faults.Records[:min(len(faults.Records), maxRecordErrors-p.recordErrors)] {
			result.RecordErrors = append(result.RecordErrors, wire.RecordError{Index: fault.Index, Message: &fault.Message})
		}
		p.recordErrors += len(result.RecordErrors)
	}
	if result.ErrorCode == kerr.NotLeaderForPartition.Code {
		result.Leader = p.service.leaderHint(result.Topic, result.Index, p.conn.Listener, &p.resp.Endpoints)
	}
}

func (p *produceReply) Ready() bool {
	for p.committed < len(p.commits) && p.commits[p.committed].Done() {
		p.committed++
	}
	return p.committed == len(p.commits)
}

func (p *produceReply) Size() int {
	return (len(p.req.Partitions)+p.recordErrors)*produceEntrySize + p.failedNames
}

func (p *produceReply) AppendTo(ctx context.Context, out *wire.Replies) {
	wait := replica.Commit.Wait
	for ; !p.Ready(); p.committed++ {
		err := wait(p.commits[p.committed], ctx, p.deadline)
		if errors.Is(err, kerr.RequestTimedOut) {
			wait = replica.Commit.WaitUntil // or each of the others would get a floor of its own
		}
		if err != nil {
			p.fail(&p.resp.Partitions[p.committed], err) // as in Kafka, the offset stays
		}
	}
	p.answered(p.firstError)
	out.AppendProduce(p.correlationID, p.version, &p.resp)
	p.recycle()
}
