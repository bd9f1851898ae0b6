package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// alterUserScramCredentials answers once for each user. A salted password, with which
// one could log in, goes no further than this node.
func (s *Service) alterUserScramCredentials(r *Request, req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	var changes []controller.ScramChange
	// The reply has the names as they were sent, since a forwardable one may be too long for it.
	sent := make(map[string]string)
	userOf := func(name string) string {
		user := forwardable(name)
		sent[user] = name
		return user
	}
	for _, d := range req.Deletions {
		record := metadata.ScramRecord{User: userOf(d.Name), Mechanism: auth.ScramMechanism(d.Mechanism)}
		changes = append(changes, controller.ScramChange{ScramRecord: record, Delete: true})
	}
	denied := r.Authorize(auth.ClusterName)
	for _, u := range req.Upsertions {
		record := metadata.ScramRecord{User: userOf(u.Name), Mechanism: auth.ScramMechanism(u.Mechanism)}
		if denied == nil && record.Mechanism.Known() {
			record.Credential = record.Mechanism.Credential(u.SaltedPassword, u.Salt, u.Iterations)
		}
		changes = append(changes, controller.ScramChange{ScramRecord: record})
	}
	distinct, _ := firstOfEach(changes, func(c controller.ScramChange) string { return c.User })

	errs := slices.Repeat([]error{denied}, len(distinct))
	if denied == nil {
		ctx, cancel := adminContext(r)
		defer cancel()
		outcomes, err := s.Member.AlterScram(ctx, changes)
		for i, change := range distinct {
			errs[i] = outcomeAt(outcomes, i, err)
			s.audit(r, string(auth.User(change.User)), errs[i], "mechanism", change.Mechanism, "delete", change.Delete)
		}
	}
	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for i, err := range errs {
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: sent[distinct[i].User], ErrorCode: reject.Code(err), ErrorMessage: reject.Message(err),
		})
	}
	return resp
}
