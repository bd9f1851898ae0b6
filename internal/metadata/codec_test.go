package metadata_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quota"
)

// everyField is a snapshot, in snapshot order, in which no field is left zero.
func everyField() []metadata.Record {
	return []metadata.Record{
		metadata.ClusterRecord{ID: "c", Founder: 7},
		metadata.FeatureRecord{Name: "f", Level: 33},
		metadata.LevelsLostRecord{Total: 2},
		metadata.ProducerIDsRecord{Next: 1 << 40},
		metadata.BrokerEpochsRecord{Last: 5},
		metadata.MemberRecord{Member: metadata.Member{
			RaftID: 7, Node: 1, Dir: ids.DirID{0xd1}, Endpoint: metadata.Endpoint{Listener: "L", Host: "h", Port: 9092, Protocol: "P"},
			Controller: true, Voter: true, Seat: metadata.SeatNever, WantedVoters: 3, Seedless: true, FormatLevel: 1,
		}},
		metadata.BrokerRecord{Broker: metadata.Broker{
			ID: 1, Epoch: 2, Rack: "r", Dirs: []ids.DirID{{0xd1}}, Fenced: true,
			Stopping: true, Incarnation: [16]byte{0xd1}, MinISR: 2, OffsetsReplicas: 3, TransactionsReplicas: 4,
			OfflineDirs: []ids.DirID{{0xd1}}, DirsEpoch: 5, Cordoned: true,
			Endpoints: []metadata.Endpoint{{Listener: "L", Host: "h", Port: 9092, Protocol: "P"}},
		}},
		metadata.BrokerConfigsRecord{Node: ids.NoNode, Configs: map[string]string{"b": "", "a": "1"}},
		metadata.GroupConfigsRecord{Group: "g", Configs: map[string]string{"k": "v"}},
		metadata.ACLRecord{ACL: acl.ACL{
			Kind: auth.Topic, Pattern: acl.Prefixed, Name: "t", Principal: "User:u", Host: "*", Operation: auth.Read, Permission: acl.Deny,
		}},
		metadata.ScramSecretRecord{Secret: "s"},
		metadata.ScramRecord{User: "u", Mechanism: auth.ScramSHA512, Credential: auth.ScramCredential{
			Salt: []byte{1}, Iterations: 4096, StoredKey: []byte{2}, ServerKey: []byte{3},
		}},
		metadata.QuotaRecord{Entity: quota.Entity{User: quota.Named("u"), ClientID: quota.Default, IP: quota.Named("i")}, Limits: quota.Limits{1, 2, 0.5, 4, 5}},
		metadata.TopicRecord{ID: ids.TopicID{0xaa}, Name: "t"},
		metadata.TopicConfigsRecord{Topic: ids.TopicID{0xaa}, Configs: map[string]string{"k": "v"}},
		metadata.PartitionRecord{Topic: ids.TopicID{0xaa}, Partition: metadata.Partition{
			Replicas: []metadata.Replica{{Node: 1, Dir: ids.DirID{0xd1}}}, ISR: []ids.NodeID{1},
			Leader: ids.NoNode, LeaderEpoch: 3, PartitionEpoch: 4,
			MinISR: 2, Lowering: true, ELR: []ids.NodeID{2}, LastELR: []metadata.Candidate{{Node: 3, Epoch: 1, End: 9}}, RunnersUp: []ids.NodeID{4},
			Move: &metadata.Move{Adding: []ids.NodeID{4}, Removing: []ids.NodeID{5}, Original: []ids.NodeID{6}},
		}},
	}
}

func TestEveryFieldSurvivesEncodingAndASnapshot(t *testing.T) {
	change, err := new(metadata.Image).Replay(metadata.Encode(slices.Values(everyField())))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := slices.Collect(change.After.Records()), everyField(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// Clusters have these bytes on disk: a change to them needs a new record version.
func TestTheEncodingIsAsDocumented(t *testing.T) {
	const topic, dir = "aa000000000000000000000000000000", "d1000000000000000000000000000000"
	want := strings.ReplaceAll(strings.Join([]string{
		"01 01 0263 0e",
		"02 01 0266 42",
		"0f 01 04",
		"09 01 808080808040",
		"0c 01 0a",
		"0d 01 0e 02", dir, "024c 0268 888e01 0250 01 01 04 06 01 02",
		"03 01 02 04 02 024c 0268 888e01 0250 0272 02", dir, "01 01", dir, "04 06 08 02", dir, "0a 01",
		"04 01 01 04 0261 0231 0262 00",
		"0a 01 0267 02 026b 0276",
		"10 01 04 08 0274 0c557365723a75 022a 06 04 00",
		"13 01 0273",
		"11 01 0275 04 8040 0201 0202 0203",
		"12 01 043d69 043d75 022a 80808080808080f07f 808080808080808080 01 80808080808080e07f 80808080808080908001 80808080808080948001",
		"05 01", topic, "0274",
		"06 01", topic, "02 026b 0276",
		"07 01", topic, "00 02 02", dir, "02 02 01 06 08 04 01 0204 02 06 02 12 0208 01 0208 020a 020c",
		"08 01", topic,
		"0b 01 02",
		"0e 01 02",
	}, ""), " ", "")
	records := append(everyField(),
		metadata.RemoveTopicRecord{ID: ids.TopicID{0xaa}}, metadata.RemoveBrokerRecord{Node: 1}, metadata.RemoveMemberRecord{Node: 1})
	if got := hex.EncodeToString(metadata.Encode(slices.Values(records))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRecordsFromANewerReleaseAreRefusedByName(t *testing.T) {
	newerLevel := metadata.FeatureRecord{Name: metadata.FormatFeature, Level: metadata.FormatLevel + 1}
	for mention, data := range map[string][]byte{
		"record type 200":               {200, 1},
		"ClusterRecord is at version 2": {1, 2, 2, 'c'},
		metadata.FormatFeature:          metadata.Encode(slices.Values([]metadata.Record{newerLevel})),
	} {
		_, err := new(metadata.Image).Replay(data)
		if !errors.Is(err, metadata.ErrNewerFormat) || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want ErrNewerFormat that mentions %q", err, mention)
		}
	}
}

func TestARecordThatIsCutShortIsRefused(t *testing.T) {
	image := &metadata.Image{}
	for _, record := range everyField() {
		data := metadata.Encode(slices.Values([]metadata.Record{record}))
		for n := 1; n < len(data); n++ {
			if _, err := image.Replay(data[:n]); err == nil {
				t.Errorf("%d of the %d bytes of a %T were accepted", n, len(data), record)
			}
		}
		image = apply(t, image, record).After
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(metadata.Encode(slices.Values(everyField())))
	f.Add([]byte{3, 0, 2, 2, 0xfe, 0xff, 0xff, 0xff, 0x0f}) // two billion endpoints
	f.Fuzz(func(t *testing.T, data []byte) {
		change, err := new(metadata.Image).Replay(data)
		if err != nil {
			return
		}
		snapshot := metadata.Encode(change.After.Records())
		again, err := new(metadata.Image).Replay(snapshot)
		if err != nil || !bytes.Equal(metadata.Encode(again.After.Records()), snapshot) {
			t.Fatalf("the image of %x does not survive its own snapshot: %v", data, err)
		}
	})
}

func TestABrokersEpochStaysGivenOutAfterItIsRemoved(t *testing.T) {
	change, err := new(metadata.Image).Replay(metadata.Encode(slices.Values([]metadata.Record{
		metadata.MemberRecord{Member: metadata.Member{Node: 1}},
		metadata.BrokerRecord{Broker: metadata.Broker{ID: 1, Epoch: 9}},
		metadata.RemoveBrokerRecord{Node: 1},
		metadata.RemoveMemberRecord{Node: 1},
	})))
	if err != nil {
		t.Fatal(err)
	}
	restored := apply(t, &metadata.Image{}, slices.Collect(change.After.Records())...).After
	if restored.LastBrokerEpoch != 9 || restored.Broker(1) != nil || restored.NumMembers() != 0 {
		t.Errorf("the snapshot gives %+v", restored)
	}
}
