package queue

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	// ErrClosed is the error of a consumer or a producer that has been closed.
	ErrClosed = errors.New("queue: closed")
	// ErrAlreadyRun is the error of a second call of Run.
	ErrAlreadyRun = errors.New("queue: Run has been called before")
	// ErrCommitFailed wraps the cause of a commit's failure.
	ErrCommitFailed = errors.New("queue: cannot commit")
	// ErrTopicReplaced says that a topic was deleted and created again while it was consumed.
	// A new consumer reads the new topic.
	ErrTopicReplaced = errors.New("queue: a topic was deleted and created again")
	// ErrTimeout says that a grace period ended with work in flight.
	ErrTimeout = errors.New("queue: the grace period ended with work in flight")
)

// The reasons of a [LossError].
var (
	// ErrDeleted says that retention or an operator removed records before they were read.
	ErrDeleted = errors.New("they were deleted before they were read")
	// ErrTruncated says that the broker has lost records which were read, or committed,
	// and may give their offsets to others.
	ErrTruncated = errors.New("the broker has lost them, and may reuse their offsets")
	// ErrUnhandled says that records were committed under [AtMostOnce], and not handled.
	ErrUnhandled = errors.New("they were committed and not handled")
	// ErrUnconfirmed is ErrUnhandled for records whose commit was not confirmed. They are
	// delivered again if it did not take effect.
	ErrUnconfirmed = errors.New("they were not handled, and their commit may have taken effect")
)

// LossError tells of the records of a partition from offset From up to, but without, To.
type LossError struct {
	Topic     string
	Partition int32
	From, To  int64
	Reason    error
}

func (e *LossError) Error() string {
	return fmt.Sprintf("queue: offsets %d to %d of partition %d of topic %q: %v", e.From, e.To-1, e.Partition, e.Topic, e.Reason)
}

// Unwrap returns the reason.
func (e *LossError) Unwrap() error { return e.Reason }

// RecordError is the last failure of a record, in a handler or on its way to a broker.
type RecordError struct {
	// Record has no partition and no offset, both -1, if it was to be produced.
	Record Record
	Err    error
}

func (e *RecordError) Error() string {
	if e.Record.Offset < 0 {
		return fmt.Sprintf("queue: producing to topic %q: %v", e.Record.Topic, e.Err)
	}
	return fmt.Sprintf("queue: offset %d of partition %d of topic %q: %v", e.Record.Offset, e.Record.Partition, e.Record.Topic, e.Err)
}

// Unwrap returns the cause.
func (e *RecordError) Unwrap() error { return e.Err }

// Permanent marks a handler's error as one that no retry would mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// isFatal reports whether an error is one that only a person can put right.
func isFatal(err error) bool {
	_, tooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err) // the client fetches its partition no more
	return tooLarge || isAny(err, ErrTopicReplaced,
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.UnsupportedVersion,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.InvalidGroupID, kerr.InvalidSessionTimeout, kerr.InconsistentGroupProtocol, kerr.UnsupportedAssignor, kerr.FencedInstanceID,
		kerr.InvalidTransactionTimeout)
}

// isUnwritable reports whether a record was refused for what it is, or for where it was to go.
func isUnwritable(err error) bool {
	return isAny(err,
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp,
		kerr.InvalidTopicException, kerr.UnknownTopicOrPartition)
}

// errRebalancing is the cause of a commit that was not sent, because the group was changing.
var errRebalancing = errors.New("the group is rebalancing")

// isRebalance reports whether a commit failed only because the group was changing.
func isRebalance(err error) bool {
	return isAny(err, errRebalancing,
		kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch)
}

// faults collects what is wrong with a configuration.
type faults []error

func (f *faults) addIf(wrong bool, format string, args ...any) {
	if wrong {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

func (f *faults) add(err error) { f.addIf(err != nil, "%w", err) }

func (f *faults) err() error {
	if len(*f) == 0 {
		return nil
	}
	return fmt.Errorf("queue: invalid configuration:\n%w", errors.Join(*f...))
}
