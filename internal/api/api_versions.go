package api

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/quietlog"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func (s *Service) apiVersions(r *Request, req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	image := s.Member.Image()

	validSoftware := validSoftwareLabel(req.ClientSoftwareName) && validSoftwareLabel(req.ClientSoftwareVersion)
	// From v5 a client may say whom it meant to reach, by cluster and node both. As
	// in Kafka, only a broker's listener holds it to that.
	namesCluster, namesNode := req.ClusterID != nil, ids.NodeID(req.NodeID) != ids.NoNode
	switch {
	case r.Version >= 3 && !validSoftware, r.Version >= 5 && namesCluster != namesNode:
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	case namesCluster && r.via == brokers && (*req.ClusterID != image.ClusterID || ids.NodeID(req.NodeID) != s.Settings.NodeID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
		return resp
	}

	r.conn.SetSoftware(strings.Clone(quietlog.Clip(req.ClientSoftwareName)), strings.Clone(quietlog.Clip(req.ClientSoftwareVersion)))
	for _, key := range slices.Sorted(maps.Keys(s.routes)) {
		if api := s.routes[key]; api.listeners&r.via != 0 && (key <= kmsg.MaxKey || req.ClientSoftwareName == private.Software) {
			resp.ApiKeys = append(resp.ApiKeys, api.advertised())
		}
	}
	for _, feature := range metadata.SupportedFeatures() {
		// Clients that know no later version than 3 fail on a range that starts at 0.
		if feature.Min > 0 || r.Version >= 4 {
			resp.SupportedFeatures = append(resp.SupportedFeatures,
				kmsg.ApiVersionsResponseSupportedFeature{Name: feature.Name, MinVersion: feature.Min, MaxVersion: feature.Max})
		}
	}
	resp.FinalizedFeaturesEpoch = image.FeaturesEpoch()
	for name, level := range image.Features() {
		if level > 0 { // a feature that is off is not finalized
			resp.FinalizedFeatures = append(resp.FinalizedFeatures,
				kmsg.ApiVersionsResponseFinalizedFeature{Name: name, MinVersionLevel: level, MaxVersionLevel: level})
		}
	}
	return resp
}

// unsupportedAPIVersions answers an ApiVersions request of an unknown version,
// in the one layout that every client can read.
func unsupportedAPIVersions(r *Request, api spec) (Reply, error) {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, api.advertised())
	r.Version = 0
	return encode(r, resp)
}

func (api spec) advertised() kmsg.ApiVersionsResponseApiKey {
	versions := kmsg.ApiVersionsResponseApiKey{ApiKey: api.key.Int16(), MinVersion: api.oldest, MaxVersion: api.newest}
	if api.key == kmsg.Produce {
		// Older librdkafka stops compressing unless v0 is listed.
		versions.MinVersion = 0
	}
	return versions
}

// validSoftwareLabel reports whether s is ASCII letters and digits, with any
// dots and dashes between them.
func validSoftwareLabel(s string) bool {
	const inner = ".-"
	return s != "" && strings.Trim(s, inner) == s && !strings.ContainsFunc(s, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune(inner, c)
	})
}
