package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

type logDirState = kmsg.DescribeLogDirsResponseDir

func (c *cluster) logDirs(id int32) ([]logDirState, error) {
	resp, err := ask[*kmsg.DescribeLogDirsResponse](c, id, 4, kmsg.NewPtrDescribeLogDirsRequest())
	return resp.Dirs, cmp.Or(err, kerr.ErrorForCode(resp.ErrorCode))
}

// checkLogDirs fails unless all of a broker's directories are online, and each of its logs is in one only.
func (c *cluster) checkLogDirs(id int32) error {
	dirs, err := c.logDirs(id)
	homes := map[string]string{}
	for _, dir := range dirs {
		if dir.ErrorCode != 0 {
			return fmt.Errorf("%s is offline", dir.Dir)
		}
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				name := fmt.Sprintf("%s[%d]", t.Topic, p.Partition)
				if p.IsFuture {
					return fmt.Errorf("%s is still moving to %s", name, dir.Dir)
				} else if other, ok := homes[name]; ok {
					return fmt.Errorf("%s is in both %s and %s", name, other, dir.Dir)
				}
				homes[name] = dir.Dir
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
