package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// alterConfigs replaces all of each resource's overrides: it is an incremental
// change that starts from none.
func (s *Service) alterConfigs(r *Request, req *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	changes := make([]controller.ConfigChange, len(req.Resources))
	for i, resource := range req.Resources {
		edits := make([]config.Edit, len(resource.Configs))
		for j, setting := range resource.Configs {
			edits[j] = config.Edit{Name: setting.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: setting.Value}
		}
		changes[i] = controller.ConfigChange{Type: resource.ResourceType, Name: resource.ResourceName, Replace: true, Edits: edits}
	}

	resp := kmsg.NewPtrAlterConfigsResponse()
	for i, err := range s.changeConfigs(r, changes, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: changes[i].Type,
			ResourceName: changes[i].Name,
			ErrorCode:    reject.Code(err),
			ErrorMessage: reject.Message(err),
		})
	}
	return resp
}
