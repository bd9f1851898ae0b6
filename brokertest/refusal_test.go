package brokertest_test

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/brokertest"
)

func readFrame(t *testing.T, conn net.Conn) []byte {
	t.Helper()
	var size uint32
	must(t, binary.Read(conn, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(conn, frame)
	must(t, err)
	return frame
}

func roundTrip(t *testing.T, conn net.Conn, req kmsg.Request) kmsg.Response {
	t.Helper()
	_, err := conn.Write(new(kmsg.RequestFormatter).AppendRequest(nil, req, 0))
	must(t, err)
	resp, body := req.ResponseKind(), readFrame(t, conn)[4:]
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	must(t, resp.ReadFrom(body))
	return resp
}

func TestARefusalFailsAllThatWasAskedAtEveryVersion(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t)
	conn, err := net.Dial("tcp", c.Addrs()[0])
	must(t, err)
	defer conn.Close()
	served := roundTrip(t, conn, new(kmsg.ApiVersionsRequest)).(*kmsg.ApiVersionsResponse).ApiKeys
	c.FailRequest(brokertest.Request{Times: brokertest.UntilCleared}, kerr.PolicyViolation.Code)

	const (
		entries = `[{"Topic": "t", "Partitions": [{"Partition": 3}, {"Partition": 4}]}]`
		numbers = `[{"Topic": "t", "Partitions": [3, 4]}]`

		whole     = `"ErrorCode":44`
		partition = `"Partition":4,"ErrorCode":44`
	)
	cases := map[kmsg.Key]struct{ request, want string }{
		kmsg.Produce:                {`{"Acks": 1, "Topics": ` + entries + `}`, partition + `,"BaseOffset":-1`},
		kmsg.Fetch:                  {`{"Topics": ` + entries + `}`, partition + `,"HighWatermark":-1`},
		kmsg.ListOffsets:            {`{"Topics": ` + entries + `}`, partition},
		kmsg.OffsetForLeaderEpoch:   {`{"Topics": ` + entries + `}`, whole + `,"Partition":4`},
		kmsg.OffsetCommit:           {`{"Topics": ` + entries + `}`, partition},
		kmsg.TxnOffsetCommit:        {`{"Topics": ` + entries + `}`, partition},
		kmsg.OffsetFetch:            {`{"Topics": ` + numbers + `, "Groups": [{"Topics": ` + numbers + `}]}`, `"Partition":4,"Offset":-1,"LeaderEpoch":-1,"Metadata":null,` + whole},
		kmsg.AddPartitionsToTxn:     {`{"Topics": ` + numbers + `, "Transactions": [{"Topics": ` + numbers + `}]}`, partition},
		kmsg.Metadata:               {`{"AllowAutoTopicCreation": true, "Topics": [{"Topic": "t"}]}`, whole + `,"Topic":"t"`},
		kmsg.CreateTopics:           {`{"Topics": [{"Topic": "t", "NumPartitions": 1, "ReplicationFactor": 1}]}`, whole},
		kmsg.FindCoordinator:        {`{"CoordinatorKeys": ["g"]}`, whole},
		kmsg.LeaveGroup:             {`{"Members": [{"MemberID": "m"}]}`, whole},
		kmsg.JoinGroup:              {`{}`, whole},
		kmsg.SyncGroup:              {`{}`, whole},
		kmsg.Heartbeat:              {`{}`, whole},
		kmsg.ConsumerGroupHeartbeat: {`{}`, whole},
		kmsg.InitProducerID:         {`{}`, whole},
		kmsg.AddOffsetsToTxn:        {`{}`, whole},
		kmsg.EndTxn:                 {`{}`, whole},
	}
	for _, api := range served {
		key := kmsg.Key(api.ApiKey)
		test, ok := cases[key]
		if key == kmsg.Produce {
			api.MinVersion = 3 // older ones are only advertised
		}
		for version := api.MinVersion; ok && version <= api.MaxVersion; version++ {
			req := key.Request()
			must(t, json.Unmarshal([]byte(test.request), req))
			req.SetVersion(version)
			got, err := json.Marshal(roundTrip(t, conn, req))
			must(t, err)
			if !strings.Contains(string(got), test.want) {
				t.Errorf("%s v%d: got %s, want %s in it", key.Name(), version, got, test.want)
			}
		}
	}
	if topics := metadataAt(t, c.Addrs()[0]).Topics; len(topics) > 0 {
		t.Errorf("the node has made %+v", topics)
	}
}
