package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

const (
	// moveRate has a move between directories take seconds, so that other faults find it under way.
	moveRate = 32 << 10
	// moveTime is enough for all that a broker holds at the end of a run.
	moveTime = 4 << 20 / moveRate * time.Second
)

type logDirState = kmsg.DescribeLogDirsResponseDir

func (c *cluster) logDirs(id int32) ([]logDirState, error) {
	resp, err := ask[*kmsg.DescribeLogDirsResponse](c, id, 4, kmsg.NewPtrDescribeLogDirsRequest())
	return resp.Dirs, cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode))
}

func (c *cluster) checkOnline(id int32) error {
	dirs, err := c.logDirs(id)
	for _, dir := range dirs {
		if dir.ErrorCode != 0 {
			return fmt.Errorf("%s is offline", dir.Dir)
		}
	}
	return err
}

// awaitMoves waits until each of every broker's logs is in one directory only.
func (c *cluster) awaitMoves() {
	c.t.Helper()
	c.await("no log is between directories", moveTime, func() (err error) {
		for id := int32(1); id <= c.brokers && err == nil; id++ {
			err = c.checkAtRest(id)
		}
		return err
	})
}

func (c *cluster) checkAtRest(id int32) error {
	dirs, err := c.logDirs(id)
	homes := map[logName]string{}
	for _, dir := range dirs {
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				log := logName{t.Topic, p.Partition}
				if other, ok := homes[log]; ok {
					return fmt.Errorf("node %d has %v in both %s and %s", id, log, other, dir.Dir)
				}
				homes[log] = dir.Dir
			}
		}
	}
	return err
}

func (c *cluster) checkOffline(id int32, dir string) error {
	dirs, err := c.logDirs(id)
	if err == nil && !slices.ContainsFunc(dirs, func(d logDirState) bool { return d.Dir == dir && d.ErrorCode != 0 }) {
		return fmt.Errorf("%s is online", dir)
	}
	return err
}

// moveToDir starts a move between a broker's directories, or redirects one.
func (c *cluster) moveToDir(id int32, name string, partition int32, dir string) error {
	resp, err := ask[*kmsg.AlterReplicaLogDirsResponse](c, id, 2, &kmsg.AlterReplicaLogDirsRequest{
		Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
			Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: name, Partitions: []int32{partition}}},
		}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (c *cluster) readmit(id int32, dir string, replaced bool) error {
	resp, err := ask[*private.ReadmitDiskResponse](c, id, 0, &private.ReadmitDiskRequest{
		Path: dir, Replaced: replaced, TimeoutMillis: int32(requestTime.Milliseconds()),
	})
	if refusal := kerr.ErrorForCode(resp.ErrorCode); refusal != nil {
		return fmt.Errorf("%s: %w", resp.ErrorMessage, refusal)
	}
	return err
}
