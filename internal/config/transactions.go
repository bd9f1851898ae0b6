package config

import "time"

// Transactions holds the broker's fixed settings for transactions. The one that
// is dynamic is [Live.VerifyTransactions].
type Transactions struct {
	// These shape __transaction_state when it is created. The replication factor
	// is a wish, to be capped by the number of brokers.
	TopicPartitions        int32
	TopicReplicationFactor int16
	TopicMinISR            int // 0 if not set
	TopicSegmentBytes      int64

	MaxTimeout    time.Duration // that a producer may ask for
	AbortInterval time.Duration // between searches for open transactions that no coordinator knows of

	IDExpiration   time.Duration
	ExpiryInterval time.Duration // between searches for expired ids

	// Patience is how long a request waits for a transaction that is being completed.
	Patience time.Duration
}

func (b *Broker) newTransactions() Transactions {
	const minISR = "transaction.state.log.min.isr"
	number := func(name string) int64 { return toInt(b.value(name)) }
	duration := func(name string) time.Duration { return toDuration(b.value(name)) }

	t := Transactions{
		TopicPartitions:        int32(number("transaction.state.log.num.partitions")),
		TopicReplicationFactor: int16(number("transaction.state.log.replication.factor")),
		TopicSegmentBytes:      number("transaction.state.log.segment.bytes"),
		MaxTimeout:             duration("transaction.max.timeout.ms"),
		AbortInterval:          duration("transaction.abort.timed.out.transaction.cleanup.interval.ms"),
		IDExpiration:           duration("transactional.id.expiration.ms"),
		ExpiryInterval:         duration("transaction.remove.expired.transaction.cleanup.interval.ms"),
		Patience:               duration("add.partitions.to.txn.retry.backoff.max.ms"),
	}
	if _, ok := b.static[minISR]; ok {
		t.TopicMinISR = int(number(minISR))
	}
	return t
}
