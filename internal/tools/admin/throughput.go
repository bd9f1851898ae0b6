package admin

import (
	"context"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

// Throughput is what clients have written and read at some nodes, since each started.
type Throughput struct {
	// Nodes are those that answered.
	Nodes  []int32         `json:"nodes"`
	Topics map[string]Flow `json:"topics"`
}

// Flow is the counts of one topic.
type Flow struct {
	BytesIn   int64 `json:"bytes_in"`
	RecordsIn int64 `json:"records_in"`
	BytesOut  int64 `json:"bytes_out"`
}

// Throughput has the topics that the user may describe.
func (c *Client) Throughput(ctx context.Context) (Throughput, error) {
	sum := Throughput{Nodes: []int32{}, Topics: map[string]Flow{}}
	if err := c.needOdradek("count traffic"); err != nil {
		return sum, err
	}
	answers, err := askLive(ctx, c, AnyNode, func(ctx context.Context, b Broker) ([]private.Traffic, error) {
		resp, err := askNode[*private.DescribeTrafficResponse](ctx, c, b.ID, new(private.DescribeTrafficRequest))
		if err != nil {
			return nil, err
		}
		return resp.Topics, errorOf(resp.Outcome)
	})
	for _, answer := range answers {
		if answer.Err == nil {
			sum.Nodes = append(sum.Nodes, answer.ID)
		}
		for _, t := range answer.Value {
			was := sum.Topics[t.Topic]
			sum.Topics[t.Topic] = Flow{was.BytesIn + t.BytesIn, was.RecordsIn + t.RecordsIn, was.BytesOut + t.BytesOut}
		}
	}
	return sum, err
}
