package record_test

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
)

type codec interface {
	Append(dst []byte) []byte
	Decode(b []byte) error
}

// blank returns a zero value of v's type.
func blank(v codec) codec { return reflect.New(reflect.TypeOf(v).Elem()).Interface().(codec) }

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.ReplaceAll(text, "ID", "aa"+strings.Repeat("00", 15)), " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

var topic = ids.TopicID{0xaa}

// samples has every type with its encoding, in which ID stands for topic.
var samples = []struct {
	value codec
	hex   string
}{
	{&record.Key{Kind: record.KindOffset, Group: "g", Name: "t", Partition: 7}, "0001 000167 000174 00000007"},
	{&record.Key{Kind: record.KindClassicGroup}, "0002 0000"},
	{&record.Key{Kind: record.KindGroupEpoch, Group: "g"}, "0003 000167"},
	{&record.Key{Kind: record.KindMember, Group: "g", Name: "m"}, "0005 000167 00016d"},
	{&record.Key{Kind: record.KindTargetEpoch, Group: "g"}, "0006 000167"},
	{&record.Key{Kind: record.KindTargetAssignment, Group: "g", Name: "m"}, "0007 000167 00016d"},
	{&record.Key{Kind: record.KindCurrentAssignment, Group: "g", Name: "m"}, "0008 000167 00016d"},
	{&record.Key{Kind: record.KindRegex, Group: "g", Name: "r"}, "0010 000167 000172"},
	{
		&record.Offset{Offset: 1, LeaderEpoch: 2, Metadata: "m", CommitMs: 3, ExpireMs: record.NoTime, TopicID: topic},
		"0004 0000000000000001 00000002 026d 0000000000000003 01 00 10 ID",
	},
	{&record.Offset{LeaderEpoch: -1, ExpireMs: record.NoTime}, "0004 0000000000000000 ffffffff 01 0000000000000000 00"},
	{
		&record.Offset{Offset: 1, LeaderEpoch: -1, Metadata: "m", CommitMs: 3, ExpireMs: 4},
		"0001 0000000000000001 00016d 0000000000000003 0000000000000004",
	},
	{&record.ClassicGroup{StateMs: record.NoTime}, "0003 0000 00000000 ffff ffff ffffffffffffffff 00000000"},
	{
		&record.ClassicGroup{ProtocolType: "c", Generation: 1, Protocol: new("p"), Leader: new("m"), StateMs: 2, Members: []record.ClassicMember{{
			ID: "m", InstanceID: new("i"), ClientID: "c", ClientHost: "h", RebalanceTimeoutMs: 3, SessionTimeoutMs: 4, Subscription: []byte{5},
		}}},
		"0003 000163 00000001 000170 00016d 0000000000000002 00000001 00016d 000169 000163 000168 00000003 00000004 0000000105 00000000",
	},
	{&record.GroupEpoch{Epoch: 1}, "0000 00000001 00"},
	{&record.GroupEpoch{Epoch: 1, MetadataHash: -2}, "0000 00000001 01 00 08 fffffffffffffffe"},
	{&record.TargetEpoch{Epoch: 1, AssignedMs: 2}, "0000 00000001 01 00 08 0000000000000002"},
	{&record.Member{RebalanceTimeoutMs: -1}, "0000 00 00 01 01 01 00 ffffffff 00 01 00 01 00"},
	{
		&record.Member{
			InstanceID: new("i"), RackID: new("r"), ClientID: "c", ClientHost: "h", Topics: []string{"a", "b"}, Regex: new(""),
			RebalanceTimeoutMs: 1, Assignor: new("u"),
			Classic: &record.Classic{SessionTimeoutMs: 2, Protocols: []record.Protocol{{Name: "p", Metadata: []byte{3}}}},
		},
		"0000 0269 0272 0263 0268 03 0261 0262 01 00000001 0275 01 00 0c 01 00000002 02 0270 0203 00 00",
	},
	{
		&record.TargetAssignment{Topics: []record.TopicPartitions{{Topic: topic, Partitions: []int32{1, 2}}}},
		"0000 02 ID 03 00000001 00000002 00 00",
	},
	{
		&record.CurrentAssignment{
			Epoch: 2, PreviousEpoch: 1, State: record.Unrevoked,
			Assigned: []record.TopicPartitions{{Topic: topic, Partitions: []int32{3}, Epochs: []int32{4}}},
			Revoking: []record.TopicPartitions{{Topic: topic, Partitions: []int32{5}}},
		},
		"0000 00000002 00000001 01 02 ID 02 00000003 01 00 05 02 00000004 02 ID 02 00000005 00 00",
	},
	{&record.Regex{Topics: []string{"a"}, Version: 1, ResolvedMs: 2}, "0000 02 0261 0000000000000001 0000000000000002 00"},
}

func expectDecoded(t *testing.T, b []byte, want codec) {
	t.Helper()
	got := blank(want)
	err := got.Decode(b)
	clear(b)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("decoded %+v, %v\nwant %+v", got, err, want)
	}
}

func TestEveryTypeHasKafkasEncoding(t *testing.T) {
	for _, s := range samples {
		want := unhex(t, s.hex)
		if got := s.value.Append([]byte{9}); got[0] != 9 || !bytes.Equal(got[1:], want) {
			t.Errorf("%+v:\n got %x\nwant 09%x", s.value, got, want)
		}
		expectDecoded(t, want, s.value)
	}
}

func TestEveryPrefixOfAnEncodingIsAnError(t *testing.T) {
	for _, s := range samples {
		whole := unhex(t, s.hex)
		for n := range whole {
			if blank(s.value).Decode(whole[:n]) == nil {
				t.Errorf("%T decoded from %d of %d bytes", s.value, n, len(whole))
			}
		}
	}
}

func TestOlderVersionsAreRead(t *testing.T) {
	expectDecoded(t, (&kmsg.OffsetCommitKey{Group: "g", Topic: "t", Partition: 1}).AppendTo(nil),
		&record.Key{Kind: record.KindOffset, Group: "g", Name: "t", Partition: 1})

	for version := range int16(5) {
		offset := record.Offset{Offset: 1, LeaderEpoch: -1, Metadata: "m", CommitMs: 3, ExpireMs: record.NoTime}
		member := record.ClassicMember{ID: "m", RebalanceTimeoutMs: 5, SessionTimeoutMs: 5, Assignment: []byte{6}}
		group := record.ClassicGroup{ProtocolType: "c", Generation: 1, StateMs: record.NoTime}
		if version == 1 {
			offset.ExpireMs = 4
		}
		if version >= 1 {
			member.RebalanceTimeoutMs = 4
		}
		if version >= 2 {
			group.StateMs = 2
		}
		if version >= 3 {
			offset.LeaderEpoch, member.InstanceID = 2, new("i")
		}
		group.Members = append(group.Members, member)

		expectDecoded(t, (&kmsg.OffsetCommitValue{
			Version: version, Offset: 1, LeaderEpoch: 2, Metadata: "m", CommitTimestamp: 3, ExpireTimestamp: 4,
		}).AppendTo(nil), &offset)
		expectDecoded(t, (&kmsg.GroupMetadataValue{
			Version: version, ProtocolType: "c", Generation: 1, CurrentStateTimestamp: 2,
			Members: []kmsg.GroupMetadataValueMember{
				{MemberID: "m", InstanceID: new("i"), RebalanceTimeoutMillis: 4, SessionTimeoutMillis: 5, Assignment: []byte{6}},
			},
		}).AppendTo(nil), &group)
	}
}

func TestNewerKindsAndTagsAreSkippedAndNewerVersionsRefused(t *testing.T) {
	expectDecoded(t, unhex(t, "0011 ff"), &record.Key{Kind: record.KindUnknown})
	expectDecoded(t, unhex(t, "0000 00000001 02 00 08 0000000000000002 07 01 ff"), &record.GroupEpoch{Epoch: 1, MetadataHash: 2})
	for _, s := range samples {
		if _, isKey := s.value.(*record.Key); !isKey {
			if err := blank(s.value).Decode([]byte{0, 5}); err == nil || !strings.Contains(err.Error(), "version 5") {
				t.Errorf("%T at version 5: %v", s.value, err)
			}
		}
	}
}

func TestTopicsAreWrittenInOrderWithoutChangingTheCallers(t *testing.T) {
	regex := record.Regex{Topics: []string{"b", "a"}}
	expectDecoded(t, regex.Append(nil), &record.Regex{Topics: []string{"a", "b"}})
	if regex.Topics[0] != "b" {
		t.Errorf("Append left the topics as %q", regex.Topics)
	}
}

func TestARunOfOffsetsDoesNotAllocate(t *testing.T) {
	key := record.Key{Kind: record.KindOffset, Group: "readers", Name: "orders"}
	value := record.Offset{Metadata: "some metadata", ExpireMs: record.NoTime, TopicID: topic}
	buf := make([]byte, 0, 100)
	allocs := testing.AllocsPerRun(100, func() {
		key.Partition++
		if key.Decode(key.Append(buf)) != nil || value.Decode(value.Append(buf)) != nil {
			t.Fatal("an encoding did not decode")
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations for each offset", allocs)
	}
}

// FuzzDecode takes any bytes for every type. What decodes must encode in a form
// that then stays the same.
func FuzzDecode(f *testing.F) {
	for _, s := range samples {
		f.Add(unhex(f, s.hex))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, s := range samples {
			first, second := blank(s.value), blank(s.value)
			if first.Decode(b) != nil || reflect.DeepEqual(first, &record.Key{Kind: record.KindUnknown}) {
				continue
			}
			encoded := first.Append(nil)
			if err := second.Decode(encoded); err != nil || !bytes.Equal(second.Append(nil), encoded) {
				t.Fatalf("%+v came back as %+v, %v", first, second, err)
			}
		}
	})
}
