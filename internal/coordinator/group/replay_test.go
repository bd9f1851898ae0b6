package group

import (
	"testing"

	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestReplayMakesSenseOfWhatCompactionLeaves(t *testing.T) {
	key := func(k record.Kind, name string) record.Key { return record.Key{Kind: k, Group: "g", Name: name} }
	var (
		offset      = kind.Record(key(record.KindOffset, "t"), &record.Offset{ExpireMs: record.NoTime})
		classic     = kind.Record(key(record.KindClassicGroup, ""), &record.ClassicGroup{})
		noClassic   = kind.Tombstone(key(record.KindClassicGroup, ""))
		epoch       = kind.Record(key(record.KindGroupEpoch, ""), &record.GroupEpoch{})
		noEpoch     = kind.Tombstone(key(record.KindGroupEpoch, ""))
		target      = kind.Record(key(record.KindTargetEpoch, ""), &record.TargetEpoch{})
		noMember    = kind.Tombstone(key(record.KindMember, "m"))
		unknownKind = coordinator.Record{Key: []byte{0x7f, 0}, Value: []byte{1}}
	)
	type log = []coordinator.Record
	const none = ""
	for name, test := range map[string]struct {
		log  log
		want string
	}{
		"only tombstones":                 {log{noMember, noEpoch, noClassic}, none},
		"a kind from a later release":     {log{unknownKind}, none},
		"only an offset":                  {log{offset}, kind.Classic},
		"an offset before its group":      {log{offset, epoch}, kind.Consumer},
		"a part before the group's epoch": {log{target}, kind.Consumer},
		"an upgrade with no tombstone":    {log{classic, epoch}, kind.Consumer},
		"a downgrade with no tombstone":   {log{epoch, classic}, kind.Classic},
		"the other kind's tombstone":      {log{epoch, noClassic}, kind.Consumer},
		"the other kind's tombstones":     {log{classic, noMember, noEpoch}, kind.Classic},
		"a deleted classic group":         {log{classic, noClassic}, none},
		"a deleted consumer group":        {log{epoch, target, noEpoch}, none},
	} {
		t.Run(name, func(t *testing.T) {
			r := newShardRig(t, &metadata.Image{})
			r.change(metadata.TopicRecord{ID: ids.TopicID{1}, Name: "t"}, metadata.PartitionRecord{Topic: ids.TopicID{1}})
			r = r.reloaded(test.log)
			got := none
			if g := r.state.group("g"); g != nil {
				got = g.Summary().Type
			}
			if got != test.want {
				t.Errorf("the group's type is %q, want %q", got, test.want)
			}
			if got == none && len(r.Timers()) > 0 {
				t.Errorf("a shard with no group has the timers %v", r.Timers())
			}
		})
	}
}
