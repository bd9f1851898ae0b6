package api

import (
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// describeTraffic leaves out the topics that the caller may not describe.
func (s *Service) describeTraffic(r *Request, _ *private.DescribeTrafficRequest) *private.DescribeTrafficResponse {
	resp := new(private.DescribeTrafficResponse)
	for topic, traffic := range s.Traffic.All() {
		if r.Allowed(auth.Describe, auth.Topic.Named(topic)) {
			resp.Topics = append(resp.Topics, private.Traffic{Topic: topic, BytesIn: traffic.BytesIn, RecordsIn: traffic.RecordsIn, BytesOut: traffic.BytesOut})
		}
	}
	return resp
}
