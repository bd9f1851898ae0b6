package logdir

import (
	"errors"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/log"
)

// Rewrite is log.Log.Rewrite, and keeps the manifest in step.
func (l *Log) Rewrite(run []log.Extent, filter log.Filter) error {
	defer l.dir.checkpointer.add(l)
	err := l.Log.Rewrite(run, filter, func() error { return l.dir.manifest.record(l) })
	if _, unfinished := errors.AsType[*log.UnfinishedError](err); unfinished {
		return l.dir.disk.fail(err)
	}
	return err
}

// SetCleaned is log.Log.SetCleaned, and has the next checkpoint record it.
func (l *Log) SetCleaned(offset ids.Offset) {
	l.Log.SetCleaned(offset)
	l.dir.checkpointer.add(l)
}
