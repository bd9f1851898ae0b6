package conformance

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// hiddenEntry stands among a reply's errors for a listing that leaves the resource out.
const hiddenEntry = -100

// A guarded request needs some rights.
type guarded struct {
	req   kmsg.Request
	needs []acl
	// or lists operations on the first needed resource that would do as well.
	or []kmsg.ACLOperation
	// allowed is the reply's error with the rights. denied replaces that of each needed kind of resource.
	allowed, denied int16
	// lists is a name that the reply has only with the rights.
	lists string
	// first and last bound the versions that have this rule, unless they are 0.
	first, last int16
}

// errorsIn returns the distinct error codes anywhere in a response.
func errorsIn(resp kmsg.Response) (codes []int16) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case v.Kind() == reflect.Struct:
			if code := v.FieldByName("ErrorCode"); code.IsValid() && code.Int() != none {
				codes = append(codes, int16(code.Int()))
			}
			for _, field := range v.Fields() {
				walk(field)
			}
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		}
	}
	walk(reflect.ValueOf(resp).Elem())
	slices.Sort(codes)
	return slices.Compact(codes)
}

func (g guarded) versions() (oldest, last int16) {
	api := served()[kmsg.Key(g.req.Key())]
	if g.last == 0 {
		g.last = api.newest
	}
	return max(api.oldest, g.first), g.last
}

func (g guarded) expect(c *client, what string, v, want int16) {
	c.Helper()
	resp := call[kmsg.Response](c, v, g.req)
	got := errorsIn(resp)
	if g.lists != "" && !bytes.Contains(resp.AppendTo(nil), []byte(g.lists)) {
		got = append(got, hiddenEntry)
	}
	equal(c, fmt.Sprintf("v%d %s", v, what), fmt.Sprint(got), fmt.Sprint(slices.DeleteFunc(list(want), func(code int16) bool { return code == none })))
}

// refusal returns the outcome for want of one right.
func (g guarded) refusal(lacking acl) int16 {
	switch {
	case g.denied != 0:
		return g.denied
	case g.lists != "":
		return hiddenEntry
	}
	return map[kmsg.ACLResourceType]int16{
		onTopic: topicAuthorizationFailed, onGroup: groupAuthorizationFailed,
		onCluster: clusterAuthorizationFailed, onTxnID: transactionalIDAuthFailed,
	}[lacking.ResourceType]
}

// allBut returns the other needed rights, and each on the i-th resource that does not stand in for its own.
func (g guarded) allBut(i int) []acl {
	needed := g.needs[i]
	enough := append(list(needed.Operation), g.or...)
	switch needed.Operation {
	case kmsg.ACLOperationDescribe:
		enough = append(enough, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter)
	case kmsg.ACLOperationDescribeConfigs:
		enough = append(enough, kmsg.ACLOperationAlterConfigs)
	}
	acls := slices.Delete(slices.Clone(g.needs), i, i+1)
	for op := kmsg.ACLOperationRead; op <= kmsg.ACLOperationIdempotentWrite; op++ {
		if !slices.Contains(enough, op) {
			acls = append(acls, needed.with(func(a *acl) { a.Operation = op }))
		}
	}
	return acls
}

func TestEveryAPINeedsALoginAndExactlyItsRights(t *testing.T) {
	admin := beginSecured(t)
	admin.newProducer() // Kafka grants no id until a first request has had it fetch a block
	nobody, covered := admin.asUserWho(), map[kmsg.Key]bool{kmsg.ApiVersions: true, kmsg.SASLHandshake: true, kmsg.SASLAuthenticate: true}
	for name, build := range guardedRequests() {
		covered[kmsg.Key(build(imaginedScene(admin)).req.Key())] = true
		admin.run(name, func(c *client) {
			g := build(newScene(c))
			oldest, last := g.versions()

			stranger := c.stranger(lastingLogins)
			stranger.write(frame(last, g.req, 1))
			stranger.expectClosed()

			if len(g.needs) > 0 {
				nobody := nobody.node.connect(c.T)
				for v := oldest; v <= last; v++ {
					g.expect(nobody, "with no rights", v, g.refusal(g.needs[0]))
				}
				build(imaginedScene(c)).expect(nobody, "with no rights, about what does not exist", oldest, g.refusal(g.needs[0]))
			}
			for i, needed := range g.needs {
				g.expect(c.asUserWho(g.allBut(i)...), fmt.Sprintf("without %v on the %v", needed.Operation, needed.ResourceType), last, g.refusal(needed))
			}
			g.expect(c.asUserWho(g.needs...), "with its rights", last, g.allowed)
		})
	}
	for _, api := range servedAPIs() {
		equal(admin, api.Name()+" is in the table", covered[api], true)
	}
}

func TestNoRightLetsAClientWriteToAnInternalTopic(t *testing.T) {
	c := beginSecured(t)
	c.newGroup()
	offsets := topic{name: "__consumer_offsets"}.partition(0)
	for _, c := range list(c, c.asUserWho(may(kmsg.ACLOperationAll, onTopic, "*"), mayOnCluster(kmsg.ACLOperationAll))) {
		equal(c, "errors", errorsIn(c.produce(12, produceRequest(offsets.holding(counted(1).bytes())))), list[int16](invalidTopic))
	}
}

func TestAGroupsOffsetsAndMembersShowOnlyTopicsThatMayBeDescribed(t *testing.T) {
	c := beginSecured(t)
	shown, hidden, group := c.newPartition(), c.newPartition(), c.newGroup()
	c.commit(outsider(group), shown.committedAt(1), hidden.committedAt(2))
	user := c.asUserWho(may(kmsg.ACLOperationDescribe, onGroup, group), may(kmsg.ACLOperationDescribe, onTopic, shown.name))
	user.expectOffsets(9, kmsg.OffsetFetchRequestGroup{Group: group, MemberEpoch: -1}, shown.committedAt(1))

	m, subscribed := c.soleConsumer(1)
	group = m.profile.Group
	user = c.asUserWho(may(kmsg.ACLOperationDescribe, onGroup, group))
	resp := user.consumerGroupDescribe(1, describing(group))
	equal(c, "errors", errorsIn(resp), list[int16](topicAuthorizationFailed))
	equal(c, "the topic shows", bytes.Contains(resp.AppendTo(nil), []byte(subscribed.name)), false)
}
