package log

import (
	"errors"
	"math"

	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
)

// abortCarrier takes the entries of segments that are being rewritten over to their
// successor. An entry goes with its marker: a reader that was told of an abort and
// never came to its marker would drop the producer's later transactions too.
type abortCarrier struct {
	log   *Log
	next  *segment
	ahead []abortEntry // the next few of the segment that is being read
}

// tempPath holds what is too much for memory, while the old segment has the real name.
func (c *abortCarrier) tempPath() string {
	return c.log.path(c.next.base, abortsExt+diskfile.TempSuffix)
}

// carry is told of each batch that stays, in order, and of the segment that it is from.
func (c *abortCarrier) carry(b batch.Batch, from *segment) (err error) {
	if !b.Control() {
		return nil
	}
	marker := b.BaseOffset()
	for len(c.ahead) > 0 && c.ahead[0].Last < marker {
		c.ahead = c.ahead[1:]
	}
	if len(c.ahead) == 0 {
		c.ahead, err = c.log.abortsIn(from, abortQuery{from: marker, to: math.MaxInt64, limit: abortWindow})
	}
	if errors.Is(err, errMoved) {
		return ErrClosed
	}
	if err != nil || len(c.ahead) == 0 || c.ahead[0].Last != marker {
		return err
	}
	if c.next.aborts = c.next.aborts.with(c.ahead[0]); len(c.next.aborts.tail) < maxGatheredAborts {
		return nil
	}
	return c.spill()
}

func (c *abortCarrier) spill() error {
	l := c.log
	l.maintaining.Lock()
	defer l.maintaining.Unlock()
	if l.Closed() {
		return ErrClosed
	}
	// This has readers wait for l.maintaining, and so for finish.
	c.next.aborts.unchecked = true
	return l.fileAborts(c.tempPath(), c.next.aborts, 1)
}

// finish names the file, once the old segments are gone. l.maintaining has been held
// since readers could first see their successor.
func (c *abortCarrier) finish() error {
	if x := c.next.aborts; x == nil || x.filed.count == 0 {
		return nil
	}
	return c.log.env().FS.Rename(c.tempPath(), c.log.path(c.next.base, abortsExt))
}
