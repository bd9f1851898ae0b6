package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

type describedScramUser = kmsg.DescribeUserSCRAMCredentialsResponseResult

// describeUserScramCredentials takes a request that names nobody to be for all. Where
// there is no error, Kafka's messages are empty and not null.
func (s *Service) describeUserScramCredentials(r *Request, req *kmsg.DescribeUserSCRAMCredentialsRequest) *kmsg.DescribeUserSCRAMCredentialsResponse {
	if err := r.Authorize(auth.ClusterName); err != nil {
		code := reject.Code(err)
		return &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorCode: code, Results: slices.Repeat([]describedScramUser{{ErrorCode: code}}, len(req.Users))}
	}
	image, resp := s.Member.Image(), &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorMessage: new("")}
	if len(req.Users) == 0 {
		for user := range image.ScramUsers() {
			resp.Results = append(resp.Results, describeScramUser(user))
		}
	}
	asked, mentions := firstOfEach(req.Users, func(u kmsg.DescribeUserSCRAMCredentialsRequestUser) string { return u.Name })
	for _, u := range asked {
		user, exists := image.ScramUser(u.Name)
		result := describeScramUser(user)
		if mentions[u.Name] > 1 {
			result = describedScramUser{User: u.Name, ErrorCode: kerr.DuplicateResource.Code, ErrorMessage: new("the request names this user more than once")}
		} else if !exists {
			result = describedScramUser{User: u.Name, ErrorCode: kerr.ResourceNotFound.Code, ErrorMessage: new("this user has no stored credential")}
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func describeScramUser(user metadata.ScramUser) describedScramUser {
	result := describedScramUser{User: user.Name, ErrorMessage: new("")}
	for mechanism, credential := range user.Credentials() {
		result.CredentialInfos = append(result.CredentialInfos,
			kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(mechanism), Iterations: credential.Iterations})
	}
	return result
}
