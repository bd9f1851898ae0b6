//go:build volumes && linux

package volumes

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const offlineLine = "a log directory failed and is offline"

// describe returns what DescribeLogDirs says of a directory.
func (n *node) describe(dir string) kmsg.DescribeLogDirsResponseDir {
	n.t.Helper()
	resp, err := n.Ask(step(n.t), kmsg.NewPtrDescribeLogDirsRequest())
	must(n.t, err)
	dirs := resp.(*kmsg.DescribeLogDirsResponse).Dirs
	i := slices.IndexFunc(dirs, func(d kmsg.DescribeLogDirsResponseDir) bool { return d.Dir == dir })
	if i < 0 {
		n.t.Fatalf("%s is not among the directories %+v", dir, dirs)
	}
	return dirs[i]
}

// partitionsIn returns those of a topic that a directory holds.
func (n *node) partitionsIn(dir, topic string) (partitions []int32) {
	n.t.Helper()
	for _, t := range n.describe(dir).Topics {
		for _, p := range t.Partitions {
			if t.Topic == topic {
				partitions = append(partitions, p.Partition)
			}
		}
	}
	slices.Sort(partitions)
	return partitions
}

// awaitPartitionInSpare waits until the spare directory holds one partition of a topic, and returns that.
func (n *node) awaitPartitionInSpare(topic string) int32 {
	n.t.Helper()
	var held []int32
	await(n.t, "a partition in the spare directory", func() error {
		if held = n.partitionsIn(n.spare, topic); len(held) != 1 {
			return fmt.Errorf("it has %v of topic %q", held, topic)
		}
		return nil
	})
	return held[0]
}

// bytesOf returns the size of all of a topic's logs.
func (n *node) bytesOf(topic string) (size int64) {
	n.t.Helper()
	for _, dir := range n.logDirs {
		for _, t := range n.describe(dir).Topics {
			for _, p := range t.Partitions {
				if t.Topic == topic {
					size += p.Size
				}
			}
		}
	}
	return size
}

// metadata returns a topic as this node sees it.
func (n *node) metadata(topic string) kmsg.MetadataResponseTopic {
	n.t.Helper()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := n.Ask(step(n.t), req)
	must(n.t, err)
	t := resp.(*kmsg.MetadataResponse).Topics[0]
	slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	return t
}

func (n *node) checkOnline(dir string) {
	n.t.Helper()
	if d := n.describe(dir); d.ErrorCode != 0 || d.TotalBytes <= 0 {
		n.t.Fatalf("%s is described as %+v, want it online with its capacity", dir, d)
	}
}

// awaitOffline waits until the spare directory is offline, and requires that the log and
// the operator's tool give the reason. The log is to have no other failure, of any run.
func (n *node) awaitOffline(reason string) {
	n.t.Helper()
	n.awaitLine(offlineLine, n.spare, reason)
	if count := n.countLines(offlineLine); count != 1 {
		n.t.Fatalf("%d lines say that a directory is offline, want 1", count)
	}
	if d := n.describe(n.spare); !errors.Is(kerr.ErrorForCode(d.ErrorCode), kerr.KafkaStorageError) || len(d.Topics) > 0 {
		n.t.Fatalf("%s is described as %+v, want only KAFKA_STORAGE_ERROR", n.spare, d)
	}
	n.checkOnline(n.main)
	listing, err := n.disks()
	must(n.t, err)
	if !containsAll(listing, []string{n.spare, reason}) {
		n.t.Fatalf("the list of disks does not say %q of %s:\n%s", reason, n.spare, listing)
	}
}

// readmit puts the spare directory to use again.
func (n *node) readmit(flags ...string) {
	n.t.Helper()
	must(n.t, n.tryReadmit(flags...))
	n.checkOnline(n.spare)
}

func (n *node) refusesToReadmit(reason string) {
	n.t.Helper()
	if err := n.tryReadmit(); err == nil || !strings.Contains(err.Error(), reason) {
		n.t.Fatalf("readmitting gave %v, want a refusal with %q", err, reason)
	}
}

func (n *node) tryReadmit(flags ...string) error {
	_, err := n.disks(append([]string{"readmit", "--yes", "--node", fmt.Sprint(n.ID), n.spare}, flags...)...)
	return err
}

// disks runs the operator's tool.
func (n *node) disks(args ...string) (string, error) {
	out, err := exec.CommandContext(step(n.t), binary, slices.Concat([]string{"cluster", "disks"}, args, []string{"--bootstrap-server", n.Addr})...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("odradek cluster disks %s: %w\n%s", args, err, out)
	}
	return string(out), nil
}
