package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

func (s *Service) incrementalAlterConfigs(r *Request, req *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	changes := make([]controller.ConfigChange, len(req.Resources))
	for i, resource := range req.Resources {
		changes[i] = controller.ConfigChange{Type: resource.ResourceType, Name: resource.ResourceName, Edits: resource.Configs}
	}

	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for i, err := range s.changeConfigs(r, changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: changes[i].Type,
			ResourceName: changes[i].Name,
			ErrorCode:    reject.Code(err),
			ErrorMessage: reject.Message(err),
		})
	}
	return resp
}
