package replica

import (
	"math"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
)

// rules is a topic's settings, in the forms that an append needs.
type rules struct {
	settings *config.Topic
	batches  batch.Rules
}

func newRules(t *config.Topic) *rules {
	return &rules{settings: t, batches: batch.Rules{
		MaxBytes:           t.MaxMessageBytes,
		MaxRecordBytes:     t.MaxDecompressedRecordBytes,
		Compacted:          t.Compact,
		LogAppendTime:      t.LogAppendTime,
		TimestampBeforeMax: t.TimestampBeforeMaxMs,
		TimestampAfterMax:  t.TimestampAfterMaxMs,
		Recompress:         t.Compression != config.ProducerCompression,
		Codec:              batch.Codec(t.Compression),
		GzipLevel:          t.GzipLevel,
		LZ4Level:           t.LZ4Level,
		ZstdLevel:          t.ZstdLevel,
	}}
}

// mustSync reports whether a partition's records are committed only once they
// are synced. It follows the settings and not the ISR, so that what an
// acknowledgement means never changes with the health of the cluster.
//
// A flush.messages or flush.ms that the checkpoints alone would not meet is met
// by syncing everything, which the journal makes cheap.
func mustSync(t *config.Topic, oneCopyCounts bool) bool {
	if t.FlushMessages != math.MaxInt64 || t.FlushMs < logdir.CheckpointDelay.Milliseconds() {
		return true
	}
	return t.Durability == config.Sync || t.Durability == config.Auto && oneCopyCounts
}
