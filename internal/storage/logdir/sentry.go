package logdir

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/odradek-mq/odradek/internal/storage/volume"
)

// sentryInterval is how often a directory's disk is looked at.
const sentryInterval = 2 * time.Second

// keepWatch keeps the reserve whole, and notices a disk that has gone. No write need
// show that: files that are open outlast their names, and their mount too.
func (d *Dir) keepWatch(ctx context.Context) {
	ticks := time.NewTicker(sentryInterval)
	defer ticks.Stop()
	for {
		_ = d.disk.Replenish() // the volume itself takes note of being full, or of failing
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		switch found, err := d.readIdentity(); {
		case err == nil && found.dir != d.ID():
			_ = d.disk.Fail(volume.ErrVanished)
		case !errors.Is(err, fs.ErrNotExist): // the file is the volume's anchor, whose absence it has judged
			d.failUnlessPassing(err)
		}
	}
}
