package api_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/api"
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/batch"
	"github.com/odradek-mq/odradek/internal/clients"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator/group"
	"github.com/odradek-mq/odradek/internal/coordinator/txn"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/quota"
	"github.com/odradek-mq/odradek/internal/replica"
	"github.com/odradek-mq/odradek/internal/storage/logdir"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/internal/wire"
)

// The tests here cover what test/conformance cannot reach from outside: fake
// time, refused rights, a held or failed disk, a lost quorum, and allocations.

// rig is a Service over the real parts of a node, with no server before it.
type rig struct {
	*testing.T
	service *api.Service
	client  *api.Client
	disk    *vfs.Mem
	log     bytes.Buffer // of the Service alone
	// denied lists what the authorizer refuses.
	denied []auth.Resource

	join, kill func()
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

// runCluster is run for several nodes with ids from 1, which all vote and have a
// listener named CONTROLLER.
func runCluster(t *testing.T, nodes int, test func([]*rig), settings ...string) {
	synctest.Test(t, func(t *testing.T) {
		var voters []string
		for id := 1; id <= nodes; id++ {
			voters = append(voters, fmt.Sprintf("%d@node%[1]d:9093", id))
		}
		network, rigs := new(network), make([]*rig, nodes)
		for i := range rigs {
			rigs[i] = openRig(t, network, vfs.NewMem(1), "/data", append([]string{
				fmt.Sprint("node.id=", i+1), fmt.Sprint("broker.rack=rack", i+1), "process.roles=broker,controller",
				fmt.Sprintf("listeners=PLAINTEXT://node%d:9092,CONTROLLER://node%[1]d:9093", i+1),
				"controller.listener.names=CONTROLLER", "controller.quorum.voters=" + strings.Join(voters, ","),
			}, settings...))
		}
		var starting sync.WaitGroup
		for _, r := range rigs {
			starting.Go(r.join)
		}
		starting.Wait()
		time.Sleep(time.Second) // for every node to get its vote
		test(rigs)
	})
}

func newRig(t *testing.T, disk vfs.FS, dir string, set ...string) *rig {
	r := openRig(t, new(network), disk, dir, set)
	r.join()
	return r
}

// openRig makes a node that other nodes can reach. Its join must follow.
func openRig(t *testing.T, network *network, disk vfs.FS, dir string, set []string) *rig {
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

	var endpoints []metadata.Endpoint // the clients' and then any controller's
	for _, l := range settings.Listeners {
		endpoints = append(endpoints, metadata.Endpoint{Listener: l.Name, Host: l.Host, Port: int32(l.Port), Protocol: string(l.Protocol)})
	}
	member, err := membership.Open(membership.Options{
		FS: disk, Dir: settings.MetadataLogDir, DirID: dirs.MetadataDirID(), Settings: settings, Node: settings.NodeID,
		Endpoint: endpoints[len(endpoints)-1], NewAddress: len(settings.Quorum.Seeds) == 0,
		Dial: network.dial, Probe: network.dial, Now: time.Now, Logger: logger, Fail: func(error) {},
	})
	r.must(err)
	replicas := replica.NewManager(replica.Options{
		NodeID: settings.NodeID, Dirs: dirs, Settings: settings, Cluster: member, Dial: network.dial, Now: time.Now, Logger: logger,
	})
	groups := group.NewService(group.Options{Replicas: replicas, Settings: settings, Now: time.Now, Logger: logger})
	transactions := txn.NewService(txn.Options{
		Node: settings.NodeID, Replicas: replicas, Groups: groups, Settings: settings,
		NextProducerID: member.NextProducerID, CatchUp: member.CatchUp, InTouch: member.InTouch,
		Dial: network.dial, Now: time.Now, Logger: logger,
	})
	unplug := network.plug(endpoints[0].Host, func(ctx context.Context, call *peer.Call) {
		switch call.Purpose {
		case peer.Quorum:
			member.Serve(ctx, call)
		case peer.Transactions:
			transactions.ServePeer(ctx, call)
		default:
			replicas.ServePeer(ctx, call)
		}
	})
	r.kill = sync.OnceFunc(func() {
		unplug()
		member.Close()
		transactions.Close()
		groups.Close()
		replicas.Close()
	})
	t.Cleanup(r.kill)

	r.join = func() {
		place, err := member.Join(t.Context())
		r.must(err)
		r.must(dirs.Bind(place.Cluster, place.Node))
		_, err = member.Register(t.Context(), settings, membership.Broker{Endpoints: endpoints[:1], Dirs: dirs.Status().Online},
			func(change metadata.Change) {
				replicas.Apply(change)
				groups.Apply(change)
				transactions.Apply(change)
			})
		r.must(err)
	}
	r.service = api.New(api.Options{
		Member: member, Replicas: replicas, Groups: groups, Transactions: transactions, Settings: settings, Now: time.Now,
		Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		Quotas: quota.NewManager(func() quota.Table { return member.Image().Quotas() }, settings.Quotas.Window),
		Authorizer: func(_ auth.Caller, _ auth.Operation, resource auth.Resource) bool {
			return !slices.Contains(r.denied, resource)
		},
	})
	r.connect("PLAINTEXT")
	return r
}

// connect makes later requests come through that listener.
func (r *rig) connect(listener string) {
	r.client = r.service.Connect(r.Context(), &clients.Conn{Listener: listener, Caller: auth.Caller{Principal: auth.Anonymous}})
}

// network joins nodes by pipes. It goes by host alone.
type network struct {
	hosts sync.Map // of func(net.Conn)
}

// plug has handle serve the streams to host, until unplug ends them.
func (n *network) plug(host string, handle func(context.Context, *peer.Call)) (unplug func()) {
	ctx, cancel := context.WithCancel(context.Background())
	n.hosts.Store(host, func(socket net.Conn) {
		defer socket.Close()
		defer context.AfterFunc(ctx, func() { socket.Close() })()
		_ = peer.Serve(ctx, socket, handle) // the caller sees the stream end
	})
	return func() {
		n.hosts.Delete(host)
		cancel()
	}
}

func (n *network) dial(_ context.Context, _, address string) (net.Conn, error) {
	host, _, _ := strings.Cut(address, ":")
	serve, ok := n.hosts.Load(host)
	if !ok {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	go serve.(func(net.Conn))(far)
	return near, nil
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
