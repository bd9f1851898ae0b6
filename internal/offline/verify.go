package offline

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/quorum"
)

// Report is what a check of a directory has found.
type Report struct {
	Partitions []Summary `json:"partitions"`
	Flaws      []Flaw    `json:"flaws"`
}

// Summary is what is sound of one partition.
type Summary struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	Start     ids.Offset `json:"start_offset"`
	End       ids.Offset `json:"end_offset"`
	Batches   int64      `json:"batches"`
	Records   int64      `json:"records"`
	Bytes     int64      `json:"bytes"`
	Damaged   bool       `json:"damaged"`
}

// Size returns about how many bytes Verify has to read.
func (d *Dir) Size() (size int64) {
	for _, id := range d.Partitions {
		size += d.states[id].Bytes
	}
	return size
}

// Verify reads every batch and record, and the metadata log if it is there. It tells
// progress of the bytes that it has read, and stops if that fails.
func (d *Dir) Verify(progress func(bytes int64) error) (Report, error) {
	report := Report{Partitions: []Summary{}, Flaws: append([]Flaw{}, d.Flaws...)}
	if d.whole {
		if _, err := quorum.Salvage(d.env.FS, d.env.Dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			report.Flaws = append(report.Flaws, Flaw{Path: filepath.Join(d.env.Dir, quorum.Subdir), Reason: err.Error()})
		}
	}
	for _, id := range d.Partitions {
		sum := Summary{Topic: id.Topic, Partition: id.Index}
		flaw := func(f Flaw) { report.Flaws, sum.Damaged = append(report.Flaws, f), sum.Damaged || !f.Harmless }
		var stopped error
		start, err := d.inspect(id, 0, func(b batch.Batch, stored int64) error {
			sum.End, sum.Batches, sum.Bytes = b.NextOffset(), sum.Batches+1, sum.Bytes+stored
			if err := b.Each(func(batch.Record) error { sum.Records++; return nil }); err != nil {
				flaw(d.unreadable(id, b, err))
			}
			stopped = progress(stored)
			return stopped
		}, flaw)
		if stopped != nil {
			return report, stopped
		}
		if err != nil {
			flaw(Flaw{Path: filepath.Join(d.env.Dir, id.String()), Reason: err.Error()})
		}
		sum.Start, sum.End = start, max(sum.End, start)
		report.Partitions = append(report.Partitions, sum)
	}
	return report, nil
}

func (d *Dir) unreadable(id ids.Partition, b batch.Batch, err error) Flaw {
	return Flaw{Path: filepath.Join(d.env.Dir, id.String()), Reason: fmt.Sprintf("the records of the batch at offset %d cannot be read: %v", b.BaseOffset(), err)}
}
