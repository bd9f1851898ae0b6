package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Service) apiVersions(r *Request, _ *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	for _, api := range s.apis {
		if api.listeners.include(r.Listener) {
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: api.key.Int16(), MinVersion: api.oldest, MaxVersion: api.newest})
		}
	}
	return resp
}
