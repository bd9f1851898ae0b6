package conformance

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	produceRate  = "producer_byte_rate"
	fetchRate    = "consumer_byte_rate"
	requestShare = "request_percentage"
	mutationRate = "controller_mutation_rate"
	connectRate  = "connection_creation_rate"

	byDefault = "<default>"
	anyone    = "<any>"
)

// entity has names by type.
type entity map[string]string

type (
	quotaEntry = kmsg.AlterClientQuotasRequestEntry
	quotaOp    = kmsg.AlterClientQuotasRequestEntryOp
	quotaPart  = kmsg.DescribeClientQuotasRequestComponent
)

func (e entity) changed(ops ...quotaOp) quotaEntry {
	entry := quotaEntry{Ops: ops}
	for _, kind := range slices.Sorted(maps.Keys(e)) {
		part := kmsg.AlterClientQuotasRequestEntryEntity{Type: kind}
		if e[kind] != byDefault {
			part.Name = new(e[kind])
		}
		entry.Entity = append(entry.Entity, part)
	}
	return entry
}

func (e entity) limited(key string, rate float64) quotaEntry {
	return e.changed(quotaOp{Key: key, Value: rate})
}
func (e entity) freed(key string) quotaEntry { return e.changed(quotaOp{Key: key, Remove: true}) }

func (e entity) filter(strict bool) *kmsg.DescribeClientQuotasRequest {
	req := &kmsg.DescribeClientQuotasRequest{Strict: strict}
	for kind, name := range e {
		part := quotaPart{EntityType: kind, MatchType: map[string]kmsg.QuotasMatchType{byDefault: 1, anyone: 2}[name]}
		if part.MatchType == kmsg.QuotasMatchTypeExact {
			part.Match = &name
		}
		req.Components = append(req.Components, part)
	}
	return req
}

func alteringQuotas(entries ...quotaEntry) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: entries}
}

func alteredAs(entry quotaEntry, code int16) kmsg.AlterClientQuotasResponseEntry {
	result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: code}
	for _, part := range entry.Entity {
		result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
	}
	return result
}

// expectAlteration checks that each entry has the same outcome.
func (c *client) expectAlteration(v int16, req *kmsg.AlterClientQuotasRequest, code int16) {
	c.Helper()
	want := kmsg.NewPtrAlterClientQuotasResponse()
	for _, entry := range req.Entries {
		want.Entries = append(want.Entries, alteredAs(entry, code))
	}
	expectAnyOrder(c, call[*kmsg.AlterClientQuotasResponse](c, v, req), want)
}

func (c *client) setQuotas(entries ...quotaEntry) {
	c.Helper()
	c.expectAlteration(1, alteringQuotas(entries...), none)
	c.settle()
}

func (c *client) expectQuotas(v int16, filter *kmsg.DescribeClientQuotasRequest, entries ...quotaEntry) {
	c.Helper()
	want := &kmsg.DescribeClientQuotasResponse{Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
	for _, entry := range entries {
		var shown kmsg.DescribeClientQuotasResponseEntry
		for _, part := range entry.Entity {
			shown.Entity = append(shown.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		for _, op := range entry.Ops {
			shown.Values = append(shown.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: op.Key, Value: op.Value})
		}
		want.Entries = append(want.Entries, shown)
	}
	expectAnyOrder(c, call[*kmsg.DescribeClientQuotasResponse](c, v, filter), want)
}

func TestQuotasAreSetOneByOneAndRemoved(t *testing.T) {
	begin(t).eachVersion(kmsg.AlterClientQuotas, func(c *client, v int16) {
		e := entity{"user": freshName()}
		trial := alteringQuotas(e.limited(fetchRate, 7))
		trial.ValidateOnly = true
		c.expectAlteration(v, trial, none)
		c.expectAlteration(v, alteringQuotas(e.limited(produceRate, 1e6)), none)
		c.setQuotas(e.limited(requestShare, 12.5))
		c.expectQuotas(v, e.filter(true), e.changed(quotaOp{Key: produceRate, Value: 1e6}, quotaOp{Key: requestShare, Value: 12.5}))

		c.setQuotas(e.changed(quotaOp{Key: produceRate, Remove: true}, quotaOp{Key: "unknown", Remove: true}))
		c.expectQuotas(v, e.filter(true), e.limited(requestShare, 12.5))
		c.setQuotas(e.freed(requestShare))
		c.expectQuotas(v, e.filter(true))
	})
}

func TestFiltersPickQuotas(t *testing.T) {
	c := begin(t)
	user, id := freshName(), freshName()
	alone, pair := entity{"user": user}.limited(fetchRate, 1), entity{"user": user, "client-id": id}.limited(fetchRate, 2)
	others, byID := entity{"user": user, "client-id": byDefault}.limited(mutationRate, 0.5), entity{"client-id": id}.limited(fetchRate, 4)
	address := entity{"ip": "192.0.2.77"}
	c.setQuotas(alone, pair, others, byID, address.limited(connectRate, 5))

	c.expectQuotas(1, entity{"user": user}.filter(false), alone, pair, others)
	c.expectQuotas(1, entity{"user": user}.filter(true), alone)
	c.expectQuotas(1, entity{"client-id": id}.filter(false), pair, byID)
	c.expectQuotas(1, entity{"user": user, "client-id": byDefault}.filter(false), others)
	c.expectQuotas(1, entity{"user": user, "client-id": anyone}.filter(true), pair, others)
	c.expectQuotas(1, address.filter(false), address.limited(connectRate, 5))
	c.expectQuotas(1, entity{}.filter(true))

	for name, test := range map[string]struct {
		parts []quotaPart
		want  int16
	}{
		"no type":               {list(quotaPart{MatchType: 2}), invalidRequest},
		"an unknown type":       {list(quotaPart{EntityType: "group", MatchType: 2}), unsupportedVersion},
		"a type twice":          {list(quotaPart{EntityType: "user", MatchType: 1}, quotaPart{EntityType: "user", MatchType: 2}), invalidRequest},
		"no name":               {list(quotaPart{EntityType: "user"}), invalidRequest},
		"a name for a default":  {list(quotaPart{EntityType: "user", MatchType: 1, Match: &user}), invalidRequest},
		"an unknown match":      {list(quotaPart{EntityType: "user", MatchType: 3}), invalidRequest},
		"an address and a user": {entity{"ip": anyone, "user": anyone}.filter(false).Components, invalidRequest},
	} {
		c.run(name, func(c *client) {
			expect(c, call[*kmsg.DescribeClientQuotasResponse](c, 1, &kmsg.DescribeClientQuotasRequest{Components: test.parts}),
				&kmsg.DescribeClientQuotasResponse{ErrorCode: test.want})
		})
	}
}

func TestABadQuotaChangesNothingOfItsEntity(t *testing.T) {
	c := begin(t)
	user, address := entity{"user": freshName()}, entity{"ip": "192.0.2.78"}
	for name, entry := range map[string]quotaEntry{
		"no entity":             entity{}.limited(produceRate, 1),
		"an empty name":         entity{"user": ""}.limited(produceRate, 1),
		"an unknown type":       entity{"group": "g"}.limited(produceRate, 1),
		"an address and a user": entity{"ip": "192.0.2.78", "user": "u"}.limited(connectRate, 1),
		"no address":            entity{"ip": "[1:2"}.limited(connectRate, 1),
		"an unknown key":        user.changed(quotaOp{Key: fetchRate, Value: 1}, quotaOp{Key: "unknown", Value: 1}),
		"a key twice":           user.changed(quotaOp{Key: fetchRate, Value: 1}, quotaOp{Key: fetchRate, Value: 2}),
		"an address's key":      user.limited(connectRate, 1),
		"a user's key":          address.limited(produceRate, 1),
		"zero":                  user.limited(requestShare, 0),
		"infinity":              user.limited(requestShare, math.Inf(1)),
		"not a number":          user.limited(requestShare, math.NaN()),
		"a part of a byte":      user.limited(produceRate, 1.5),
		"too many bytes":        user.limited(produceRate, 1e19),
		"too many connections":  address.limited(connectRate, 1<<31),
	} {
		c.run(name, func(c *client) { c.expectAlteration(1, alteringQuotas(entry), invalidRequest) })
	}
	c.settle()
	c.expectQuotas(1, user.filter(false))

	twice := alteringQuotas(user.limited(produceRate, 1), user.limited(fetchRate, 2))
	expect(c, call[*kmsg.AlterClientQuotasResponse](c, 1, twice), &kmsg.AlterClientQuotasResponse{Entries: list(alteredAs(twice.Entries[0], invalidRequest))})
	c.settle()
	c.expectQuotas(1, user.filter(false), twice.Entries[0])
}

// asUserHeldTo logs in as a new user who may do everything to topics, within one quota.
func (c *client) asUserHeldTo(key string, rate float64) *client {
	c.Helper()
	user := c.newUser()
	c.createACLs(may(kmsg.ACLOperationAll, onTopic, "*").to(user))
	c.setQuotas(entity{"user": user}.limited(key, rate))
	limited := c.as(user)
	limited.limited = true
	return limited
}

// expectThrottled checks that the client is told to hold back for longer than the test takes, and is made to.
func (c *client) expectThrottled(millis int32) {
	c.Helper()
	if millis < int32(2*patience.Milliseconds()) {
		c.Fatalf("the throttle time is %d ms", millis)
	}
	c.write(frame(0, apiVersionsRequest(), 1))
	c.expectSilence()
}

func TestAProducerOverItsQuotaIsServedAndThenMuted(t *testing.T) {
	admin := beginSecured(t)
	p, c := admin.newPartition(), admin.asUserHeldTo(produceRate, 100)
	resp := c.produce(newest(kmsg.Produce), produceRequest(p.holding(sized(50_000, t0).bytes())))
	equal(c, "errors", errorsIn(resp), nil)
	c.expectThrottled(resp.ThrottleMillis)
	equal(admin, "another's offset", admin.offer(p, counted(1)).BaseOffset, 1)
}

func TestAConsumerOverItsQuotaGetsNoPartitions(t *testing.T) {
	admin := beginSecured(t)
	p, c := admin.newPartition(), admin.asUserHeldTo(fetchRate, 100)
	admin.append(p, sized(50_000, t0))
	resp := c.fetch(newest(kmsg.Fetch), fetchRequest(p.at(0)))
	equal(c, "topics", len(resp.Topics), 0)
	c.expectThrottled(resp.ThrottleMillis)
}

func TestMutationsOverTheQuotaAreRefusedOrSlowed(t *testing.T) {
	admin := beginSecured(t)
	const rate, strict = 0.001, 6
	c := admin.asUserHeldTo(mutationRate, rate)
	resp := c.createTopics(strict, creation(freshName(), 2, 1))
	equal(c, "errors of the first", errorsIn(resp), nil)
	equal(c, "its throttle time", resp.ThrottleMillis, 0)
	resp = c.createTopics(strict, creation(freshName(), 1, 1))
	equal(c, "errors of the next", errorsIn(resp), list[int16](throttlingQuotaExceeded))
	equal(c, "it is told to wait", resp.ThrottleMillis > 0, true)

	c = admin.asUserHeldTo(mutationRate, rate)
	resp = c.createTopics(strict-1, creation(freshName(), 2, 1), creation(freshName(), 1, 1))
	equal(c, "errors of an older client", errorsIn(resp), nil)
	equal(c, "it is told to wait", resp.ThrottleMillis > 0, true)
}

func TestAClientOverItsShareOfTimeIsSlowedByASecondAtMost(t *testing.T) {
	c := beginSecured(t).asUserHeldTo(requestShare, 1e-9)
	eventually(c, "throttle time", 1000, func() int32 { return c.metadata(newest(kmsg.Metadata), metadataRequest()).ThrottleMillis })
}
