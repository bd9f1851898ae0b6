package queue

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Handler handles one record. Its error, or its panic, is the record's failure. The
// context ends when a grace period does, or when the partition is lost.
type Handler func(ctx context.Context, record Record) error

// BatchHandler handles records of one partition, in order. If it keeps failing for
// several, it is given each alone, so that only those at fault are failures.
type BatchHandler func(ctx context.Context, records []Record) error

// ConsumerConfig describes a consumer. It needs brokers, a group, Topics or Pattern, and
// Handler or BatchHandler.
type ConsumerConfig struct {
	Config

	// Group shares the partitions out among its consumers, and remembers their offsets.
	Group string
	// Topics are the names of those to consume.
	Topics []string
	// Pattern is a regular expression that the whole name of each further topic matches.
	Pattern string

	Handler      Handler
	BatchHandler BatchHandler
	// BatchSize is the most records in a batch, Fetch.MaxRecords by default.
	BatchSize int
	// KeysAtOnce is how many records of one partition may be handled at a time, 1 by
	// default. Those with one key stay in order. Those with no key have none.
	KeysAtOnce int

	Delivery Delivery
	Retry    Retry
	// OnFailure is what becomes of a record once its retries are over.
	OnFailure FailurePolicy
	// DeadLetterTopic is for OnFailure: DeadLetter. Pattern never matches it.
	DeadLetterTopic string
	// ContinueAfterLoss reports records that the broker no longer has, instead of stopping.
	ContinueAfterLoss bool

	// Start is where a partition begins that the group has no offset for.
	Start Position
	// ReadUncommitted delivers the records of open and aborted transactions too.
	ReadUncommitted bool
	Fetch           Fetch
	Protocol        Protocol
	// InstanceID makes a static member, which keeps its partitions across a quick restart.
	InstanceID string
	// TransactionalIDPrefix begins the id under ExactlyOnce, and is Group by default. The
	// rest is a "-" and InstanceID, or random.
	TransactionalIDPrefix string

	// CommitInterval is 1 s by default, and 100 ms under ExactlyOnce.
	CommitInterval time.Duration
	// CommitTimeout bounds one commit, and is 30 s by default.
	CommitTimeout time.Duration
	// RevokeGrace and ShutdownGrace are how long handlers may go on before their contexts
	// end. Both are 5 s by default.
	RevokeGrace, ShutdownGrace time.Duration
	// StallTimeout is how long a partition with work may stand still while the consumer is
	// Healthy, 1 min by default.
	StallTimeout time.Duration
}

// Delivery is the promise that a consumer keeps through crashes and rebalances.
type Delivery int8

const (
	// AtLeastOnce commits a record after it is handled.
	AtLeastOnce Delivery = iota
	// AtMostOnce commits a record before it is handled, and never retries it.
	AtMostOnce
	// ExactlyOnce writes what a handler gives to [Emit] in one transaction with the commit
	// of its record. The handler itself may run more than once.
	ExactlyOnce
)

// FailurePolicy says what becomes of a record that has failed for good.
type FailurePolicy int8

const (
	// Stop ends Run with a [RecordError]. The record is delivered again at the next start.
	Stop FailurePolicy = iota
	// DeadLetter writes the record to ConsumerConfig.DeadLetterTopic, and reports it.
	DeadLetter
	// Skip reports the record, and goes on.
	Skip
)

// Protocol is how a group shares out its partitions.
type Protocol int8

const (
	// ClassicProtocol works with every broker, and moves only the partitions that have to.
	ClassicProtocol Protocol = iota
	// ConsumerProtocol is that of KIP-848, for Kafka 4 and Odradek. With an older broker
	// it is the classic one.
	ConsumerProtocol
)

// Position is a place in a partition: [Earliest], [Latest] or the result of [Since].
type Position int64

const (
	// Earliest is the oldest record that a partition has.
	Earliest Position = 0
	// Latest follows the newest.
	Latest Position = -1
)

// Since is the first record with a timestamp at or after t, or Latest if there is none.
func Since(t time.Time) Position { return Position(max(t.UnixMilli(), 0)) }

// complete fills in the defaults.
func (c *ConsumerConfig) complete(f *faults) {
	c.Config.complete(f)
	c.checkSubscription(f)
	c.checkHandling(f)
	c.checkDelivery(f)
	c.Retry.complete(f, c.Delivery)
	c.Fetch.complete(f, c.Logger)
	f.addIf(c.Protocol < ClassicProtocol || c.Protocol > ConsumerProtocol, "Protocol %d is unknown", c.Protocol)
	f.addIf(c.Start < Latest, "Start %d is not Earliest, Latest or the result of Since", c.Start)

	interval := time.Second
	if c.Delivery == ExactlyOnce {
		interval = 100 * time.Millisecond
	}
	orDefault(f, "CommitInterval", &c.CommitInterval, interval)
	orDefault(f, "CommitTimeout", &c.CommitTimeout, 30*time.Second)
	orDefault(f, "RevokeGrace", &c.RevokeGrace, 5*time.Second)
	orDefault(f, "ShutdownGrace", &c.ShutdownGrace, 5*time.Second)
	orDefault(f, "StallTimeout", &c.StallTimeout, time.Minute)
	orDefault(f, "BatchSize", &c.BatchSize, c.Fetch.MaxRecords)
	orDefault(f, "KeysAtOnce", &c.KeysAtOnce, 1)
	c.TransactionalIDPrefix = cmp.Or(c.TransactionalIDPrefix, c.Group)
}

// orDefault leaves a field positive, unless the default is 0.
func orDefault[T int | time.Duration](f *faults, name string, field *T, def T) {
	if f.addIf(*field < 0, "%s is %v, and cannot be negative", name, *field); *field <= 0 {
		*field = def
	}
}

func (c *ConsumerConfig) checkHandling(f *faults) {
	f.addIf((c.Handler == nil) == (c.BatchHandler == nil), "set one of Handler and BatchHandler")
	f.addIf(c.BatchSize > 0 && c.BatchHandler == nil, "BatchSize needs a BatchHandler")
	f.addIf(c.KeysAtOnce > 1 && c.BatchHandler != nil, "KeysAtOnce needs a Handler: two batches at once could not keep a key in order")

	f.addIf(c.OnFailure < Stop || c.OnFailure > Skip, "OnFailure %d is unknown", c.OnFailure)
	dead := c.DeadLetterTopic
	f.addIf((c.OnFailure == DeadLetter) != (dead != ""), "set both or neither of OnFailure: DeadLetter and DeadLetterTopic")
	f.addIf(dead != "" && !c.isTopic(dead), "DeadLetterTopic %q %s", dead, topicNameRule)
	f.addIf(dead != "" && slices.Contains(c.Topics, dead), "DeadLetterTopic %q is one of Topics, so a failed record would go round for ever", dead)
}

func (c *ConsumerConfig) checkDelivery(f *faults) {
	f.addIf(c.Delivery < AtLeastOnce || c.Delivery > ExactlyOnce, "Delivery %d is unknown", c.Delivery)
	f.addIf(c.Delivery == ExactlyOnce && c.ReadUncommitted, "ExactlyOnce cannot be kept with ReadUncommitted, which delivers aborted records")
	f.addIf(c.Delivery != ExactlyOnce && c.TransactionalIDPrefix != "", "TransactionalIDPrefix needs Delivery: ExactlyOnce")
	f.addIf(c.Delivery == AtMostOnce && c.CommitInterval > 0, "CommitInterval has no effect under AtMostOnce, which commits before it handles")
}
