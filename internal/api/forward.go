package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// There may be no controller, for as long as there is no quorum, so every call
// that needs one has one of these bounds.
const (
	// adminWait is the longest that an admin request waits for other nodes. It is
	// how long a Kafka broker tries to forward one.
	adminWait = time.Minute
	// briefWait is for what a producer or consumer sets off in passing, and asks
	// for again by itself.
	briefWait = 5 * time.Second
)

// adminContext bounds a request that has no time-out, or one that Kafka ignores.
func adminContext(r *Request) (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.Context, adminWait)
}

// controllerContext limits a wait for the controller to the request's time-out.
// As in Kafka, one of zero or less has passed already, and nothing is done.
func controllerContext(r *Request, timeoutMillis int32) (context.Context, context.CancelFunc) {
	return context.WithTimeout(r.Context, adminTimeout(timeoutMillis))
}

func adminTimeout(timeoutMillis int32) time.Duration {
	return min(time.Duration(timeoutMillis)*time.Millisecond, adminWait)
}

// maxForwardedName is one more than the longest name that a topic can have, so a
// name that is cut to it is still nobody's. A request gives a name once, but the
// controller gets it with every partition. For the same reason the partitions are
// counted here, and not only there.
const maxForwardedName = 250

func namedPartition(topic string, index int32) controller.NamedPartition {
	return controller.NamedPartition{Topic: topic[:min(len(topic), maxForwardedName)], Index: index}
}

// forwardable replaces each byte that is not UTF-8, as the way to the controller would.
func forwardable(s string) string { return string([]rune(s)) }

func errTooManyPartitions() error {
	return reject.With(kerr.PolicyViolation, "name at most %d partitions at a time", controller.MaxNamedPartitions)
}

// outcomeAt picks one item's error from the reply to a call about several.
func outcomeAt(outcomes []error, i int, ofAll error) error {
	if ofAll != nil {
		return ofAll
	}
	return outcomes[i]
}
