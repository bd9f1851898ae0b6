package logdir

import (
	"bytes"
	"cmp"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
)

const scrubName = "odradek.scrub"

var scrubFormat = diskfile.Format{Magic: "ODSC", Version: 1}

// scrubProgress is how far a directory's last pass has come. With the zero value, one is due.
type scrubProgress struct {
	began    time.Time
	underWay bool
	// The pass goes on at this offset of this log, or with the next log if it is ids.NoOffset.
	partition ids.Partition
	offset    ids.Offset
}

// comparePartitions gives the order of a pass. It needs no topic names.
func comparePartitions(a, b ids.Partition) int {
	return cmp.Or(bytes.Compare(a.TopicID[:], b.TopicID[:]), cmp.Compare(a.Index, b.Index))
}

// loadScrubProgress has a pass be due if the file is missing or unusable.
func (d *Dir) loadScrubProgress() scrubProgress {
	b, err := scrubFormat.Read(d.disk, filepath.Join(d.Path(), scrubName))
	r := kbin.Reader{Src: b}
	p := scrubProgress{
		began: time.UnixMilli(r.Int64()), underWay: r.Bool(),
		partition: ids.Partition{TopicID: r.Uuid(), Index: r.Int32()}, offset: ids.Offset(r.Int64()),
	}
	if err != nil || r.Complete() != nil {
		return scrubProgress{}
	}
	return p
}

// saveScrubProgress can fail at no more cost than some work repeated after a restart.
func (d *Dir) saveScrubProgress(p scrubProgress) {
	b := kbin.AppendBool(kbin.AppendInt64(nil, p.began.UnixMilli()), p.underWay)
	b = kbin.AppendInt32(kbin.AppendUuid(b, p.partition.TopicID), p.partition.Index)
	_ = scrubFormat.Replace(d.disk, filepath.Join(d.Path(), scrubName), kbin.AppendInt64(b, int64(p.offset)))
}
