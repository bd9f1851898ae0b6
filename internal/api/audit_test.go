package api_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
)

func (r *rig) audited() []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(r.log.String())), func(line string) bool { return !strings.Contains(line, "msg=audit") })
}

// wantAudited checks the lines since the last call, each by some of its words.
func (r *rig) wantAudited(want ...string) {
	r.Helper()
	lines := r.audited()
	r.log.Reset()
	if len(lines) != len(want) {
		r.Fatalf("got the lines %q, want %d", lines, len(want))
	}
	for i, line := range lines {
		for word := range strings.FieldsSeq(want[i]) {
			if !strings.Contains(line, word) {
				r.Errorf("%q lacks %s", line, word)
			}
		}
	}
}

func TestChangesAndDenialsAreAuditedButNotReadsOrTrials(t *testing.T) {
	run(t, func(r *rig) {
		create := &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 1000, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{
			{Topic: "t", NumPartitions: 1, ReplicationFactor: 1},
		}}
		r.serve(create)
		r.wantAudited()
		create.ValidateOnly = false
		r.serve(create)
		r.serve(create)
		r.wantAudited("outcome=changed principal=User:ANONYMOUS api=CreateTopics resource=Topic:t partitions=1", "outcome=failed error=TOPIC_ALREADY_EXISTS")

		r.produce(plainBatch(1))
		r.denied = []auth.Resource{auth.Topic.Named("t")}
		r.serve(&kmsg.MetadataRequest{Version: 12})
		r.wantAudited()
		ask[*kmsg.ProduceResponse](r, produceRequest("t", plainBatch(1), plainBatch(1)))
		r.wantAudited("outcome=denied api=Produce resource=Topic:t operation=Write")
	})
}

func TestTheAuditLogHasNoSecretAndNoRawText(t *testing.T) {
	run(t, func(r *rig) {
		const secret = "S3cr3t"
		r.serve(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			{Name: "eve\n\x1b[2J", Mechanism: 1, Iterations: 4096, Salt: []byte(secret), SaltedPassword: []byte(secret)},
		}})
		for _, name := range []string{"listener.name.x.ssl.key.password", "ssl.key.password"} {
			r.serve(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: new(secret)}},
			}}})
		}
		described := ask[*kmsg.DescribeConfigsResponse](r, &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		}})
		if text := r.log.String() + string(described.AppendTo(nil)); strings.Contains(text, secret) || strings.Contains(r.log.String(), "\x1b") {
			r.Errorf("the log or the settings have a secret or a control character: %q", text)
		}
		r.wantAudited(`outcome=changed resource="User:eve\n\x1b[2J" mechanism=SCRAM-SHA-256`, "outcome=changed ssl.key.password", "outcome=failed resource=Broker:1")
	}, "sasl.admin.password=S3cr3t")
}

func TestAFloodOfDenialsIsBoundedAndHidesNoChange(t *testing.T) {
	run(t, func(r *rig) {
		name := strings.Repeat("x", 30_000)
		r.denied = []auth.Resource{auth.Topic.Named(name)}
		for range 150 {
			r.serve(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}})
		}
		if n := len(r.audited()); n != 100 || r.log.Len() > 1000*n {
			r.Errorf("%d lines, of %d bytes", n, r.log.Len())
		}
		r.log.Reset()
		r.serve(&kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: 2, ResourceName: "t", ResourcePatternType: 3, Principal: "User:bob", Host: "*", Operation: 3, PermissionType: 3,
		}}})
		r.wantAudited("outcome=changed acl_principal=User:bob operation=Read permission=Allow")
	})
}
