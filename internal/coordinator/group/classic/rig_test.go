package classic

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/kind"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The time-outs that a peer asks for, unless a test changes them.
const (
	session   = 10 * time.Second
	rebalance = time.Minute
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is one group on a shard with no disk.
type rig struct {
	tester
	*coordinator.Sim
	group    *Group
	settings *config.ClassicGroups
	logged   bytes.Buffer
}

func newRig(t tester) *rig {
	r := &rig{tester: t, Sim: coordinator.NewSim(time.UnixMilli(1_700_000_000_000))}
	var serial int
	env := &kind.Env{Settings: new(config.Broker), Logger: slog.New(slog.NewTextHandler(&r.logged, nil)), NewUUID: func() string {
		serial++
		return fmt.Sprint(serial)
	}}
	r.group, r.settings = New(env, "g"), &env.Settings.Groups.Classic
	r.settings.MaxSize = 1 << 20
	return r
}

// stored returns the group that the log holds.
func (r *rig) stored() *Group {
	r.Helper()
	if len(r.Log) == 0 {
		return New(r.group.env, "g")
	}
	var value record.ClassicGroup
	if err := value.Decode(r.Log[len(r.Log)-1].Value); err != nil {
		r.Fatalf("%v", err)
	}
	return Restore(r.group.env, "g", &value)
}

// reload loses all but the log, as a restart does.
func (r *rig) reload() {
	before := r.Sim
	r.group, r.Sim = r.stored(), coordinator.NewSim(before.Now())
	r.Log = before.Log
	r.Run(r.group.Resume)
}

// peer plays a client. Its request holds what it knows of itself.
type peer struct {
	*rig
	name       string
	req        kmsg.JoinGroupRequest
	generation int32
	joining    *JoinReply
	syncing    *SyncReply
}

// peer returns a consumer of the topic that has its name.
func (r *rig) peer(name string) *peer {
	p := &peer{rig: r, name: name, generation: -1, req: kmsg.JoinGroupRequest{
		Version: 9, Group: "g", ProtocolType: ConsumerProtocolType,
		SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
	}}
	return p.offering("range")
}

// static returns a new run of the instance with that name.
func (r *rig) static(name string) *peer {
	p := r.peer(name)
	p.req.InstanceID = &name
	return p
}

func (p *peer) offering(protocols ...string) *peer {
	p.req.Protocols = nil
	for _, name := range protocols {
		p.req.Protocols = append(p.req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription(p.name)})
	}
	return p
}

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: topics}).AppendTo(nil)
}

func (p *peer) id() string { return p.req.MemberID }

// sendJoin sends one JoinGroup, and then wipes its bytes as the next frame would.
func (p *peer) sendJoin() *JoinReply {
	req := p.req
	req.Protocols = slices.Clone(req.Protocols)
	for i := range req.Protocols {
		req.Protocols[i].Metadata = bytes.Clone(req.Protocols[i].Metadata)
		defer clear(req.Protocols[i].Metadata)
	}
	p.joining = new(JoinReply)
	p.Run(func(op *coordinator.Op) {
		p.group.Join(op, kind.Client{ID: p.name, Host: "/10.0.0.1"}, &req, p.joining)
	})
	return p.joining
}

// join sends a JoinGroup, and a second one if it is told to take an id.
func (p *peer) join() *peer {
	if p.sendJoin().Ready() && p.joinAnswer().ErrorCode == kerr.MemberIDRequired.Code {
		p.sendJoin()
	}
	return p
}

// joinAnswer takes in the answer to the last JoinGroup, which must have come.
func (p *peer) joinAnswer() *kmsg.JoinGroupResponse {
	p.Helper()
	if !p.joining.Ready() {
		p.Fatalf("%s's JoinGroup is still parked", p.name)
	}
	resp, err := p.joining.Wait(context.Background())
	if err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: reject.Code(err)}
	}
	switch resp.ErrorCode {
	case 0:
		p.req.MemberID, p.generation = resp.MemberID, resp.Generation
	case kerr.MemberIDRequired.Code:
		p.req.MemberID = resp.MemberID
	}
	return resp
}

func (p *peer) wantJoined(generation int32) *kmsg.JoinGroupResponse {
	p.Helper()
	resp := p.joinAnswer()
	if resp.ErrorCode != 0 || resp.Generation != generation {
		p.Fatalf("%s joined generation %d with error %v, want generation %d", p.name, resp.Generation, kerr.ErrorForCode(resp.ErrorCode), generation)
	}
	return resp
}

func (p *peer) wantJoinError(want *kerr.Error) {
	p.Helper()
	p.wantCode(p.name+"'s JoinGroup", p.joinAnswer().ErrorCode, want)
}

func (p *peer) wantJoinParked() {
	p.Helper()
	if p.joining.Ready() {
		p.Fatalf("%s's JoinGroup got %+v, want it parked", p.name, p.joinAnswer())
	}
}

// sync sends a SyncGroup that gives each of the peers its own name.
func (p *peer) sync(assigned ...*peer) *peer {
	req := &kmsg.SyncGroupRequest{Generation: p.generation, MemberID: p.id(), InstanceID: p.req.InstanceID}
	for _, to := range assigned {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: to.id(), MemberAssignment: []byte(to.name)})
	}
	return p.sendSync(req)
}

func (p *peer) sendSync(req *kmsg.SyncGroupRequest) *peer {
	p.syncing = new(SyncReply)
	p.Run(func(op *coordinator.Op) { p.group.Sync(op, req, p.syncing) })
	for _, a := range req.GroupAssignment {
		clear(a.MemberAssignment)
	}
	return p
}

func (p *peer) syncAnswer() *kmsg.SyncGroupResponse {
	p.Helper()
	if !p.syncing.Ready() {
		p.Fatalf("%s's SyncGroup is still parked", p.name)
	}
	resp, err := p.syncing.Wait(context.Background())
	if err != nil {
		return RefusedSync(err)
	}
	return resp
}

func (p *peer) wantAssignment(want string) {
	p.Helper()
	p.wantSyncError(nil)
	equal(p, p.name+"'s assignment", string(p.syncAnswer().MemberAssignment), want)
}

func (p *peer) wantSyncError(want *kerr.Error) {
	p.Helper()
	p.wantCode(p.name+"'s SyncGroup", p.syncAnswer().ErrorCode, want)
}

func (p *peer) heartbeat() (err error) {
	req := &kmsg.HeartbeatRequest{Generation: p.generation, MemberID: p.id(), InstanceID: p.req.InstanceID}
	p.Run(func(op *coordinator.Op) { err = p.group.Heartbeat(op, req) })
	return err
}

func (p *peer) wantHeartbeat(want *kerr.Error) {
	p.Helper()
	p.wantCode(p.name+"'s Heartbeat", reject.Code(p.heartbeat()), want)
}

func (p *peer) commit() (err error) {
	c := kind.Committer{Epoch: p.generation, MemberID: p.id(), InstanceID: p.req.InstanceID}
	p.Run(func(op *coordinator.Op) { _, err = p.group.AdmitCommit(op, c) })
	return err
}

func (p *peer) wantCommit(want *kerr.Error) {
	p.Helper()
	p.wantCode(p.name+"'s commit", reject.Code(p.commit()), want)
}

// leave sends one LeaveGroup for all the peers, and returns their codes.
func (r *rig) leave(peers ...*peer) (codes []int16) {
	var leavers []kmsg.LeaveGroupRequestMember
	for _, p := range peers {
		leavers = append(leavers, kmsg.LeaveGroupRequestMember{MemberID: p.id(), InstanceID: p.req.InstanceID, Reason: p.req.Reason})
	}
	r.Run(func(op *coordinator.Op) {
		for _, outcome := range r.group.Leave(op, leavers) {
			codes = append(codes, outcome.ErrorCode)
		}
	})
	return codes
}

// form makes generation 1 of an empty group out of the peers, and the first its leader.
func (r *rig) form(peers ...*peer) {
	r.Helper()
	r.gather(peers...)
	r.settle(peers...)
}

// gather is form but for the SyncGroups.
func (r *rig) gather(peers ...*peer) {
	r.Helper()
	r.settings.InitialRebalanceDelay = time.Millisecond
	for _, p := range peers {
		p.join()
	}
	r.Advance(2 * time.Millisecond)
	r.settings.InitialRebalanceDelay = 0
	for _, p := range peers {
		p.wantJoined(1)
	}
}

// settle has the peers sync, of whom the first must lead.
func (r *rig) settle(peers ...*peer) {
	r.Helper()
	peers[0].sync(peers...).wantAssignment(peers[0].name)
	for _, p := range peers[1:] {
		p.sync().wantAssignment(p.name)
	}
}

// keepAlive lets d pass while the peers send a heartbeat each second.
func (r *rig) keepAlive(d time.Duration, peers ...*peer) {
	for ; d > 0; d -= time.Second {
		for _, p := range peers {
			_ = p.heartbeat()
		}
		r.Advance(min(d, time.Second))
	}
}

// want checks the state, and the members by their client ids, oldest first.
func (r *rig) want(state State, names ...string) {
	r.Helper()
	var got []string
	for _, m := range r.group.Members() {
		got = append(got, m.Client.ID)
	}
	if r.group.State() != state || !slices.Equal(got, names) {
		r.Fatalf("the group is %s with %q, want %s with %q", r.group.State(), got, state, names)
	}
}

func (r *rig) wantCode(what string, got int16, want *kerr.Error) {
	r.Helper()
	if err := kerr.TypedErrorForCode(got); err != want {
		r.Fatalf("%s got error %v, want %v", what, err, want)
	}
}

// equal compares values as they print, so they should hold no pointers.
func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("%s: got %s, want %s", what, g, w)
	}
}
