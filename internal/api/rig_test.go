package api_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
)

// The tests here cover what test/conformance cannot reach from outside: fake
// time, refused rights, a held or failed disk, and allocations.

// rig is a Service over the real parts of a node, with no server before it.
type rig struct {
	*testing.T
	service *api.Service
	client  *api.Client
	disk    *vfs.Mem
	log     bytes.Buffer // of the Service alone
	// denied lists what the authorizer refuses.
	denied []auth.Resource
}

// run runs a test on fake time and an in-memory disk.
func run(t *testing.T, test func(*rig), settings ...string) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		r := newRig(t, disk, "/data", settings...)
		r.disk = disk
		test(r)
	})
}

func newRig(t *testing.T, disk vfs.FS, dir string, set ...string) *rig {
	r := &rig{T: t}
	logger := slog.New(slog.DiscardHandler)
	settings, _, err := config.Load(config.Sources{DataDir: dir, Set: set})
	r.must(err)
	dirs, err := logdir.Open(logdir.Options{
		FS: disk, Paths: settings.LogDirs, MetadataPath: settings.MetadataLogDir, NodeID: settings.NodeID,
		Now: time.Now, Logger: logger, Fatal: func(error) {},
	})
	r.must(err)
	t.Cleanup(func() { dirs.Close() })
	r.must(dirs.Recover(t.Context()))
	replicas := replica.NewManager(replica.Options{NodeID: settings.NodeID, Dirs: dirs, Settings: settings, Now: time.Now, Logger: logger})
	t.Cleanup(replicas.Close)
	groups := group.NewService(group.Options{Replicas: replicas, Settings: settings, Now: time.Now, Logger: logger})
	t.Cleanup(groups.Close)
	member, err := membership.Start(t.Context(), membership.Options{
		FS: disk, Dir: settings.MetadataLogDir, Settings: settings, Logger: logger, Dirs: dirs.IDs(),
		Endpoints: []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "here", Port: 1234, Protocol: "PLAINTEXT"}},
		Apply: func(change metadata.Change) {
			replicas.Apply(change)
			groups.Apply(change)
		},
		Fail: func(error) {},
	})
	r.must(err)
	t.Cleanup(func() { member.Close() })
	r.must(dirs.Bind(member.Image().ClusterID))

	r.service = api.New(api.Options{
		Member: member, Replicas: replicas, Groups: groups, Settings: settings, Now: time.Now,
		Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		Authorizer: func(_ auth.Principal, _ auth.Operation, resource auth.Resource) bool {
			return !slices.Contains(r.denied, resource)
		},
	})
	r.client = r.service.Connect(t.Context(), "PLAINTEXT", nil)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) createTopic(name string, partitions int32) ids.TopicID {
	r.Helper()
	_, err := r.service.Member.CreateTopics(r.Context(),
		[]kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}}, false)
	r.must(err)
	return r.service.Member.Image().Topic(name).ID
}

func (r *rig) deleteTopic(id ids.TopicID) {
	r.Helper()
	_, err := r.service.Member.DeleteTopics(r.Context(), []ids.TopicID{id})
	r.must(err)
}

func frameOf(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, 1)[wire.SizeLen:]
}

// serve makes a request take effect, then overwrites its frame, as the next
// request on a connection would.
func (r *rig) serve(req kmsg.Request) api.Reply {
	r.Helper()
	frame := frameOf(req)
	reply, err := r.client.Serve(frame)
	r.must(err)
	clear(frame)
	return reply
}

// finish waits for a reply and decodes it.
func finish[Resp kmsg.Response](ctx context.Context, r *rig, req kmsg.Request, reply api.Reply) Resp {
	r.Helper()
	var out wire.Replies
	defer out.Reset()
	reply.AppendTo(ctx, &out)

	var frame bytes.Buffer
	next := 0
	for _, splice := range out.Splices {
		frame.Write(out.Bytes[next:splice.At])
		next = splice.At
		r.must(splice.Payload.SendTo(&frame))
	}
	frame.Write(out.Bytes[next:])
	if size := int(binary.BigEndian.Uint32(frame.Next(wire.SizeLen))); size != frame.Len() {
		r.Fatalf("a frame of %d bytes says that it has %d", frame.Len(), size)
	}
	frame.Next(4) // the correlation id
	if req.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		frame.Next(1)
	}
	resp := req.ResponseKind()
	r.must(resp.ReadFrom(frame.Bytes()))
	return resp.(Resp)
}

func ask[Resp kmsg.Response](r *rig, req kmsg.Request) Resp {
	r.Helper()
	return finish[Resp](r.Context(), r, req, r.serve(req))
}

func (r *rig) wantCode(got int16, want *kerr.Error) {
	r.Helper()
	if err := kerr.TypedErrorForCode(got); err != want {
		r.Errorf("got error %v, want %v", err, want)
	}
}

func batchOf(header batch.Header, valueSize int) []byte {
	return batch.Build(header, batch.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, valueSize)})
}

func plainBatch(valueSize int) []byte { return batchOf(batch.Anonymous(batch.None), valueSize) }

// produceRequest has a batch for each partition from 0 up.
func produceRequest(topic string, batches ...[]byte) *kmsg.ProduceRequest {
	entry := kmsg.ProduceRequestTopic{Topic: topic}
	for i, b := range batches {
		entry.Partitions = append(entry.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: b})
	}
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{entry}}
}

// produce commits batches to the topic "t".
func (r *rig) produce(batches ...[]byte) {
	r.Helper()
	for _, p := range ask[*kmsg.ProduceResponse](r, produceRequest("t", batches...)).Topics[0].Partitions {
		r.wantCode(p.ErrorCode, nil)
	}
}
