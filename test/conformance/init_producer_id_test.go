package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type producer struct {
	id    int64
	epoch int16
}

var noProducer = producer{-1, -1}

func (c *client) initProducerID(v int16, transactionalID *string, current producer) *kmsg.InitProducerIDResponse {
	c.Helper()
	return c.askForProducer(v, &kmsg.InitProducerIDRequest{TransactionalID: transactionalID, ProducerID: current.id, ProducerEpoch: current.epoch})
}

// askForProducer asks again while the broker has yet to get a block of ids.
func (c *client) askForProducer(v int16, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	c.Helper()
	var resp *kmsg.InitProducerIDResponse
	eventually(c, "the broker is loading", false, func() bool {
		resp = call[*kmsg.InitProducerIDResponse](c, v, req)
		return resp.ErrorCode == coordinatorLoadInProgress
	})
	return resp
}

func (c *client) newProducer() producer {
	c.Helper()
	resp := c.initProducerID(newest(kmsg.InitProducerID), nil, noProducer)
	require(c, "InitProducerId error", resp.ErrorCode, none)
	return producer{resp.ProducerID, resp.ProducerEpoch}
}

func TestInitProducerIDGivesANewIDEachTime(t *testing.T) {
	c := begin(t)
	last := c.newProducer()
	c.eachVersion(kmsg.InitProducerID, func(c *client, v int16) {
		// Without a transactional id, naming the current producer does not raise its epoch.
		for _, current := range list(noProducer, last, producer{last.id + 1_000_000, 9}) {
			resp := c.initProducerID(v, nil, current)
			expect(c, resp, &kmsg.InitProducerIDResponse{ProducerID: resp.ProducerID})
			if resp.ProducerID <= last.id {
				c.Errorf("got id %d after id %d", resp.ProducerID, last.id)
			}
			last.id = resp.ProducerID
		}
	})
}

func TestInitProducerIDNeverRepeatsAnIDAcrossBlocks(t *testing.T) {
	const overOneBlock = 1100
	c := begin(t)
	seen := map[int64]bool{}
	for range overOneBlock {
		seen[c.newProducer().id] = true
	}
	equal(c, "distinct ids", len(seen), overOneBlock)
}

func TestInitProducerIDRefusesAnEmptyTransactionalID(t *testing.T) {
	begin(t).eachVersion(kmsg.InitProducerID, func(c *client, v int16) {
		expect(c, c.initProducerID(v, new(""), noProducer), &kmsg.InitProducerIDResponse{ErrorCode: invalidRequest, ProducerID: -1, ProducerEpoch: -1})
	})
}

func TestInitProducerIDRefusesHalfAProducer(t *testing.T) {
	begin(t).eachVersionFrom(kmsg.InitProducerID, 3, func(c *client, v int16) {
		for _, half := range list(producer{5, -1}, producer{-1, 0}) {
			expect(c, c.initProducerID(v, nil, half), &kmsg.InitProducerIDResponse{ErrorCode: invalidRequest, ProducerID: -1, ProducerEpoch: -1})
		}
	})
}
