package api

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/reject"
)

// listConfigResources lists brokers, topics and the groups that have settings.
// There are no client metrics subscriptions to list.
func (s *Service) listConfigResources(r *Request, req *kmsg.ListConfigResourcesRequest) *kmsg.ListConfigResourcesResponse {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	if err := r.Authorize(auth.ClusterName); err != nil {
		resp.ErrorCode = reject.Code(err)
		return resp
	}
	if r.Version == 0 { // which lists client metrics subscriptions only
		return resp
	}
	for _, typ := range req.ResourceTypes {
		if _, err := (configResource{typ: kmsg.ConfigResourceType(typ)}).guard(); err != nil {
			resp.ErrorCode = kerr.UnsupportedVersion.Code
			return resp
		}
	}

	wanted := func(typ kmsg.ConfigResourceType) bool {
		return len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, int8(typ))
	}
	add := func(typ kmsg.ConfigResourceType, name string) {
		resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(typ)})
	}
	image := s.Member.Image()
	if wanted(kmsg.ConfigResourceTypeGroupConfig) {
		for group := range image.ConfiguredGroups() {
			add(kmsg.ConfigResourceTypeGroupConfig, group)
		}
	}
	for _, typ := range []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeBroker} {
		if wanted(typ) {
			for broker := range image.Brokers() {
				add(typ, strconv.Itoa(int(broker.ID)))
			}
		}
	}
	if wanted(kmsg.ConfigResourceTypeTopic) {
		for topic := range image.Topics() {
			add(kmsg.ConfigResourceTypeTopic, topic.Name)
		}
	}
	return resp
}
