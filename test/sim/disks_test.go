package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/test/history"
)

// sentryTime is how long a disk that nothing else uses may go without an operation.
const sentryTime = 2 * time.Second

func (c *cluster) checkPartitions(asked int32, leaders []int32, isrs ...[]int32) error {
	for i, leader := range leaders {
		p, err := c.partitionOf(asked, topic, int32(i))
		if err != nil {
			return err
		}
		if p.Leader != leader || !slices.Equal(slices.Sorted(slices.Values(p.ISR)), isrs[i]) {
			return errors.New(describePartition(topic, p))
		}
	}
	return nil
}

func TestAHungDirectoryHoldsUpOnlyItsOwnPartitions(t *testing.T) {
	// Broker 1 leads one partition and follows another in each of its directories.
	assignment, homes := [][]int32{{1, 2, 3}, {2, 1, 3}, {1, 2, 3}, {2, 1, 3}}, []string{dirA, dirA, dirB, dirB}
	all, rest := []int32{1, 2, 3}, []int32{2, 3}
	script{storage: twoDisks, settings: []string{impatient}, workload: history.Options{Assignment: assignment}}.run(t, func(l *load) {
		for partition, dir := range homes {
			l.must(l.moveToDir(1, topic, int32(partition), dir))
		}
		l.awaitMoves()

		l.hangDisk(1, dirB, trouble{symptom: everything, lasts: longestHang})
		deadline := time.Now().Add(ioTime + moment)
		time.Sleep(ioTime / 2)
		l.must(<-l.probe(1, acksAll))
		spared := func() error { return l.checkPartitions(1, []int32{1, 2, 2, 2}, all, all, rest, rest) }
		l.await("others have taken over in that directory", time.Until(deadline), spared)
		l.awaitProgress()
		l.keep("the other directory stays in sync", lagTime+moment, spared)

		l.handOver(3)
		l.handOver(1)
		l.must(<-l.probe(1, acksAll))
		l.must(l.checkOffline(1, dirB))
		l.judge()
	})
}

func TestANodeIsFencedForAsLongAsADiskThatItNeedsIsStalled(t *testing.T) {
	for name, test := range map[string]struct {
		script
		dir string
	}{
		"the metadata's":       {script{storage: twoDisksAndMetadata}, metadataDir},
		"that of a voter":      {script{layout: threeCombined}, dirA},
		"its last one of logs": {script{storage: metadataApart}, dirA},
	} {
		t.Run(name, func(t *testing.T) {
			test.settings = []string{impatient}
			test.run(t, func(l *load) {
				life := l.machine(1).life
				l.hangDisk(1, test.dir, trouble{symptom: everything, lasts: longestHang})
				l.awaitPartition(2, sentryTime+ioTime+session, 2, 2, 3)
				l.must(l.checkBrokers(2, l.brokers-1))
				l.awaitProgress()
				l.judge()
				if l.machine(1).life != life {
					l.fatalf("it took a restart")
				}
			})
		})
	}
}

func TestAFollowerWithAFullDiskLeavesTheISRAtOnce(t *testing.T) {
	script{}.run(t, func(l *load) {
		l.fillDisk(3, dirA)
		l.awaitPartition(bystander, moment, 1, 1, 2)
		l.awaitProgress()
		l.judge()
	})
}

// commitOffset is for a group that has no members and no transactions.
func (o *office) commitOffset(asked int32, offset int64) error {
	partition := kmsg.NewOffsetCommitRequestTopicPartition()
	partition.Offset = offset
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = "plain", []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{partition}}}
	resp, err := ask[*kmsg.OffsetCommitResponse](o.cluster, asked, 8, req)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func TestOnlyNewRecordsAreRefusedWhileEveryDiskIsFull(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("with restarts: ", restarts), func(t *testing.T) {
			runOffice(t, func(o *office) {
				all, late := o.openDesks(), o.hire("late", true, neverTimesOut)
				for _, id := range o.others() {
					o.fillDisk(id, dirA)
				}
				if restarts {
					o.cutPower(o.others()...)
					o.start(o.others()...)
					o.awaitHealth()
				}

				o.Patience = session
				refused := late.Begin()
				if err := refused.Do(Debit); !errors.Is(err, kerr.KafkaStorageError) {
					o.fatalf("a record gets %v, want KAFKA_STORAGE_ERROR", err)
				}
				o.must(refused.End(abort))
				for _, d := range all {
					o.must(d.End(d.commits))
				}
				o.awaitStates(moment, complete...)
				o.expectOpen(false, false)
				p, err := o.partitionOf(o.informant, group.Topic, 0)
				o.must(cmp.Or(err, o.commitOffset(p.Leader, 1)))

				o.heal()
				o.must(o.open(late).End(commit))
				o.judge()
			})
		})
	}
}
