package private_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

type message interface {
	AppendTo([]byte) []byte
	ReadFrom([]byte) error
}

func samples() []message {
	outcome := private.Outcome{ErrorCode: 56, ErrorMessage: "broken"}
	disk := private.Disk{
		Path: "/mnt/\xff", ID: [16]byte{1, 15: 2}, State: private.Full, Reason: "none", Cordoned: true,
		TotalBytes: 1 << 40, UsableBytes: 3, Partitions: 4,
		Moves: []private.Move{{Topic: "t", Partition: 5, CopiedBytes: 6, OffsetLag: 7}, {Topic: "u"}},
	}
	return []message{
		new(private.ListDisksRequest),
		&private.ListDisksResponse{Outcome: outcome, Disks: []private.Disk{disk, {State: private.Offline, TotalBytes: -1}}},
		&private.ReadmitDiskRequest{Path: strings.Repeat("x", 1<<16), Replaced: true, TimeoutMillis: 8},
		&private.ReadmitDiskResponse{Outcome: outcome, WasOnline: true, Disk: disk},
		new(private.DescribeTrafficRequest),
		&private.DescribeTrafficResponse{Outcome: outcome, Topics: []private.Traffic{{Topic: "t", BytesIn: 1, RecordsIn: 2, BytesOut: 3}}},
		new(private.ListClientsRequest),
		&private.ListClientsResponse{Outcome: outcome, Clients: []private.Client{{
			Listener: "a", Address: "b", Principal: "c", ClientID: "d", Software: "e", Version: "f",
			SinceMillis: 1, Requests: 2, BytesIn: 3, BytesOut: 4, Errors: 5, LastErrorAPI: 6, LastErrorCode: 7,
		}}},
		&private.ListRebalancesRequest{Group: "g"},
		&private.ListRebalancesResponse{Outcome: outcome, Rebalances: []private.Rebalance{
			{AtMillis: 1, Epoch: 2, Members: 3, Cause: "a", Member: "b", Host: "c", Reason: "d"},
		}},
	}
}

func blank(m message) message { return reflect.New(reflect.TypeOf(m).Elem()).Interface().(message) }

func TestMessagesComeBackWholeAndApartFromTheirFrame(t *testing.T) {
	for _, want := range samples() {
		got, frame := blank(want), want.AppendTo(nil)
		err := got.ReadFrom(frame)
		clear(frame)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %.200v, %v; want %.200v", got, err, want)
		}
	}
}

func TestAMessageThatIsCutShortIsRefused(t *testing.T) {
	for _, m := range samples() {
		frame := m.AppendTo(nil)
		for n := range frame {
			if blank(m).ReadFrom(frame[:n]) == nil {
				t.Fatalf("%T was read from %d of its %d bytes", m, n, len(frame))
			}
		}
	}
}
