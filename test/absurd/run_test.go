package absurd

import (
	"errors"
	"maps"
	"reflect"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

// stories are orders of requests that lead somewhere. Chance alone would seldom find them.
var stories = [][]kmsg.Key{
	{kmsg.JoinGroup, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.OffsetCommit, kmsg.DescribeGroups},
	{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete, kmsg.LeaveGroup},
	{kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.OffsetCommit, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe},
	{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn},
	{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.Produce, kmsg.WriteTxnMarkers, kmsg.DescribeProducers},
	{kmsg.Produce, kmsg.Produce, kmsg.Fetch, kmsg.Fetch, kmsg.ListOffsets, kmsg.DeleteRecords, kmsg.Fetch},
	{kmsg.CreateTopics, kmsg.IncrementalAlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.Produce, kmsg.Produce},
	{kmsg.Fetch, kmsg.Fetch, kmsg.Fetch, kmsg.Produce, kmsg.Fetch},
	{kmsg.AlterPartitionAssignments, kmsg.Produce, kmsg.AlterPartitionAssignments, kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments},
	{kmsg.Produce, kmsg.AlterReplicaLogDirs, kmsg.AlterPartitionAssignments, kmsg.ElectLeaders, kmsg.DescribeQuorum},
}

// mostAllocated bounds what all nodes allocate for a small request and in the pause after it.
// The greediest thing that is sound is a compressor at its highest level.
const mostAllocated = 64 << 20

// run is a sequence of requests to one cluster.
type run struct {
	*cluster
	dice *dice
	lore *lore
	// served has the versions of each API, by port.
	served map[uint16]map[kmsg.Key]kmsg.ApiVersionsResponseApiKey

	calls    int
	waiting  int // calls that have yet to be judged
	answered chan *call
	calling  sync.WaitGroup
	// excusedUntil is the last time at which a connection could be closed through no fault of its request.
	excusedUntil time.Time
	// offsetsForfeit is set once a request has had the bystander's offsets deleted, moved or left to retention.
	offsetsForfeit bool
	offsetsTopic   [16]byte
	// forged has the partitions that may have a marker from a coordinator epoch that is yet to come.
	forged map[place]bool
}

// survey asks the node what it serves.
func (r *run) survey() {
	r.served = map[uint16]map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{clientPort: {}, controllerPort: {}}
	for port, served := range r.served {
		req := kmsg.NewPtrApiVersionsRequest()
		req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = 3, private.Software, "1"
		c := &call{draft: &draft{req: req}, frame: frameOf(req, clientID), sent: time.Now()}
		resp, err := c.exchange(r.clients, address(1, port))
		if err != nil {
			r.t.Fatal(err)
		}
		for _, api := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
			served[kmsg.Key(api.ApiKey)] = api
		}
	}
	for _, key := range private.Keys() {
		if _, ok := r.served[clientPort][key]; !ok {
			r.t.Fatalf("ApiVersions does not list %s", private.NameForKey(key))
		}
	}
	resp, err := ask[*kmsg.DescribeConfigsResponse](r.cluster, 1, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: bystander},
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: bystander},
	}})
	if err != nil {
		r.t.Fatal(err)
	}
	r.lore.study(resp)
}

// play sends requests until the script is spent, and waits for their replies.
func (r *run) play() {
	keys := slices.Sorted(maps.Keys(r.served[clientPort]))
	for d := r.dice; !d.spent() && !r.t.Failed(); {
		a := pick(d, r.lore.actors...)
		if d.oneIn(12) {
			a.reset(d.below(2), d.oneIn(3))
		}
		story := []kmsg.Key{pick(d, keys...)}
		if d.oneIn(4) {
			story = pick(d, stories...)
		}
		for _, key := range story {
			r.step(a, key)
		}
		if d.oneIn(16) {
			r.inspect(1 + d.below(len(r.machines)))
		}
		if r.barred() && d.oneIn(2) {
			r.unbar()
		}
		if d.oneIn(48) || r.lacksBroker() {
			r.restart(d.oneIn(2))
		}
	}
	r.inspect(1)
	r.unbar()
	for r.waiting > 0 {
		r.judge(<-r.answered)
	}
}

// step sends one request. If it is not answered at once, the run goes on without it.
func (r *run) step(a *actor, key kmsg.Key) {
	d := r.compose(a, key)
	client := maybe(d, clientID)
	c := &call{draft: d, number: r.calls, frame: frameOf(d.req, client)}
	c.stretch()
	to := r.route(d)
	r.t.Logf("%s #%d to %s from %s: %s%s", time.Now().Format("04:05.000"), c.number, to, show(client), private.NameForKey(key), show(d.req))
	r.allowFor(d.req)

	before := allocated()
	r.calls++
	r.waiting++
	c.sent = time.Now()
	r.calling.Go(func() {
		c.resp, c.err = c.exchange(r.clients, to)
		select {
		case r.answered <- c:
		case <-r.t.Context().Done():
		}
	})
	r.listen(50*time.Millisecond, c)
	if r.dice.oneIn(8) {
		r.listen(pick(r.dice, 10*time.Millisecond, time.Second, time.Second, 2*time.Second, 6*time.Second, 40*time.Second/time.Duration(len(r.machines))), nil)
	}
	if used := allocated() - before; used > mostAllocated+100*uint64(len(c.frame)) {
		r.t.Errorf("#%d has %d bytes, and %d MiB were allocated", c.number, len(c.frame), used>>20)
	}
}

func (r *run) compose(a *actor, key kmsg.Key) *draft {
	d := &draft{
		dice: r.dice, lore: r.lore, image: r.image(), actor: a, req: private.RequestForKey(key),
		sanity: pick(r.dice, 0, 0, 32, 16, 16, 8, 8, 3), resource: kmsg.ConfigResourceTypeTopic, sequences: map[place]int32{},
	}
	api := r.served[clientPort][key]
	if d.req == nil || d.req.MaxVersion() < api.MaxVersion {
		r.t.Fatalf("the node serves API %d up to version %d, for which there is no codec", key, api.MaxVersion)
	}
	version := api.MaxVersion
	if d.oneIn(2) {
		version -= int16(d.below(int(api.MaxVersion-api.MinVersion) + 1))
	}
	d.req.SetVersion(version)
	d.turnToTopic()
	d.fillStruct(reflect.ValueOf(d.req).Elem())
	return d
}

// route mostly returns the address of the node that can serve the request.
func (r *run) route(d *draft) string {
	id, key, fields := 1+d.below(len(r.machines)), kmsg.Key(d.req.Key()), reflect.ValueOf(d.req).Elem()
	if _, ok := r.served[controllerPort][key]; ok && d.oneIn(4) {
		return address(id, controllerPort)
	}
	right := r.leader(place{d.actor.topic, 0})
	if d.resource == kmsg.ConfigResourceTypeBroker || d.resource == kmsg.ConfigResourceTypeBrokerLogger {
		right = d.broker
	}
	// A failure only leaves the choice to chance.
	if txn := reflect.Indirect(fields.FieldByName("TransactionalID")); txn.IsValid() && key != kmsg.TxnOffsetCommit {
		right, _ = r.coordinator(ofTransaction, txn.String())
	} else if group := fields.FieldByName("Group"); group.IsValid() {
		right, _ = r.coordinator(ofGroup, group.String())
	}
	if right > 0 && !d.oneIn(8) {
		id = right
	}
	return address(id, clientPort)
}

// listen judges replies for a time, or until that to a call comes.
func (r *run) listen(span time.Duration, until *call) {
	timer := time.NewTimer(span)
	defer timer.Stop()
	for {
		select {
		case c := <-r.answered:
			if r.judge(c); c == until {
				return
			}
		case <-timer.C:
			return
		}
	}
}

func (r *run) judge(c *call) {
	r.waiting--
	r.watchOffsetsTopic()
	switch {
	case errors.Is(c.err, errClosed) && (c.mayClose() || r.barred() || !c.sent.After(r.excusedUntil)):
		r.t.Logf("    #%d: closed", c.number)
	case c.err != nil:
		r.t.Errorf("#%d, %s v%d: %v", c.number, private.NameForKey(kmsg.Key(c.req.Key())), c.req.GetVersion(), c.err)
	case c.resp != nil:
		r.t.Logf("    #%d: %s", c.number, outcome(c.resp))
		r.lore.learn(c.draft, c.resp)
	}
}

func outcome(resp kmsg.Response) string {
	if err, ok := errors.AsType[*kerr.Error](refusal(resp)); ok {
		return err.Message
	}
	return "OK"
}

func (r *run) restart(clean bool) {
	r.unbar()
	r.t.Logf("restart, clean: %v", clean)
	// A lone node restarts in no time, so no timer comes between the two looks.
	instant := len(r.machines) == 1 && r.waiting == 0 && !r.lacksBroker()
	var before facts
	if instant {
		before = r.facts()
	}
	r.stop(clean)
	r.start()
	if instant {
		r.expectReplayed(before, r.facts())
	}
	r.excusedUntil = time.Now()
	time.Sleep(time.Millisecond)
}

// lacksBroker reports whether one was unregistered, which only its restart undoes.
func (r *run) lacksBroker() bool { return len(slices.Collect(r.image().Brokers())) < len(r.machines) }

// barred reports whether a limit or a quota that a request has set may keep clients out.
func (r *run) barred() bool {
	return len(r.quotas()) > 0 || len(r.overrides(isBar)) > 0
}

func isBar(setting string) bool { return strings.Contains(setting, "max.connection") }

func (r *run) unbar() {
	if r.barred() {
		r.removeQuotas()
		r.removeOverrides(isBar)
		r.excusedUntil = time.Now()
		time.Sleep(time.Second)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
