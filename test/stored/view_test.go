package stored

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/odradek-mq/odradek/test/sim"
)

// view is what clients see of a cluster: lines of text, by subject. It leaves out what a
// start changes, such as who leads. Fixtures hold views, so the lines of a subject keep their
// wording for ever; something new to look at needs a new subject.
type view map[string][]string

// failure is the subject of the requests that got no answer.
const failure = "failure"

// viewer fills a view.
type viewer struct {
	*cluster
	view view
}

func (v viewer) add(subject, format string, args ...any) {
	v.view[subject] = append(v.view[subject], fmt.Sprintf(format, args...))
}

// see returns the response to a request, or else notes the failure and returns an empty one.
func see[Response kmsg.Response](v viewer, req kmsg.Request) (Response, bool) {
	resp, err := try[Response](v.cluster, req)
	if err != nil {
		v.add(failure, "%s: %v", kmsg.NameForKey(req.Key()), err)
		return req.ResponseKind().(Response), false
	}
	return resp, true
}

func (c *cluster) look() view {
	v := viewer{c, view{}}
	v.topics()
	v.brokers()
	v.features()
	v.groups()
	v.transactions()
	v.security()
	for _, lines := range v.view {
		slices.Sort(lines)
	}
	return v.view
}

func (v viewer) topics() {
	metadata, _ := see[*kmsg.MetadataResponse](v, &kmsg.MetadataRequest{Version: 4})
	v.add("cluster", "%s", text(metadata.ClusterID))
	for _, topic := range metadata.Topics {
		name := *topic.Topic
		described, _ := see[*kmsg.MetadataResponse](v, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}})
		for _, topic := range described.Topics {
			v.add("topics", "%s has id %x", name, topic.TopicID)
		}
		v.settings(kmsg.ConfigResourceTypeTopic, name)
		for _, p := range topic.Partitions {
			v.add("topics", "%s-%d is on %v", name, p.Partition, p.Replicas)
			if !topic.IsInternal {
				v.partition(partition{name, p.Partition})
			}
		}
	}
}

// settings has only those that were set, since a release may add others.
func (v viewer) settings(kind kmsg.ConfigResourceType, name string) {
	resp, _ := see[*kmsg.DescribeConfigsResponse](v, &kmsg.DescribeConfigsRequest{
		Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}},
	})
	for _, resource := range resp.Resources {
		for _, setting := range resource.Configs {
			if setting.Source != kmsg.ConfigSourceDefaultConfig && setting.Source != kmsg.ConfigSourceStaticBrokerConfig {
				v.add("settings", "%v %q has %s=%s", kind, name, setting.Name, text(setting.Value))
			}
		}
	}
}

func text(s *string) string {
	if s == nil {
		return "<null>"
	}
	return *s
}

func (v viewer) brokers() {
	v.settings(kmsg.ConfigResourceTypeBroker, "")
	v.settings(kmsg.ConfigResourceTypeBroker, "1")
	described, _ := see[*kmsg.DescribeClusterResponse](v, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: true})
	for _, b := range described.Brokers {
		v.add("brokers", "%d is at %s:%d in rack %s", b.NodeID, b.Host, b.Port, text(b.Rack))
	}
	moves, _ := see[*kmsg.ListPartitionReassignmentsResponse](v, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 5000})
	for _, topic := range moves.Topics {
		for _, p := range topic.Partitions {
			v.add("reassignments", "%s-%d adds %v and removes %v", topic.Topic, p.Partition, p.AddingReplicas, p.RemovingReplicas)
		}
	}
	disks, _ := see[*kmsg.DescribeLogDirsResponse](v, &kmsg.DescribeLogDirsRequest{Version: 4})
	for _, dir := range disks.Dirs {
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				v.add("directories", "%s-%d is in %s, future: %t", topic.Topic, p.Partition, dir.Dir, p.IsFuture)
			}
		}
	}
}

// features cannot use sim.Call, since the reply to ApiVersions has a header of its own kind.
func (v viewer) features() {
	conn, err := v.client.Dial(context.Background(), "tcp", address(1, clientPort))
	if err != nil {
		v.add(failure, "ApiVersions: %v", err)
		return
	}
	defer conn.Close()
	req := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "stored", ClientSoftwareVersion: "1"}
	_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 1))
	must(v.t, err)
	var header struct{ Size, CorrelationID int32 }
	must(v.t, binary.Read(conn, binary.BigEndian, &header))
	body, resp := make([]byte, header.Size-4), kmsg.ApiVersionsResponse{Version: req.Version}
	_, err = io.ReadFull(conn, body)
	must(v.t, errors.Join(err, resp.ReadFrom(body)))
	v.add("features", "the epoch is %d", resp.FinalizedFeaturesEpoch)
	for _, f := range resp.FinalizedFeatures {
		v.add("features", "%s is %d", f.Name, f.MaxVersionLevel)
	}
}

// The names that the fixtures use. They are asked for, since no one node lists them all.
const classicGroup, consumerGroup, stagedGroup = "classic", "consumer", "staged"

var (
	transactionalIDs = []string{"ended", "open"}
	users            = []string{"early", "late"}
)

func (v viewer) groups() {
	v.settings(kmsg.ConfigResourceTypeGroupConfig, consumerGroup)
	classic, _ := see[*kmsg.DescribeGroupsResponse](v, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{classicGroup}})
	for _, g := range classic.Groups {
		v.add("groups", "%s is %s, by %s and %s", g.Group, g.State, g.ProtocolType, g.Protocol)
		for _, m := range g.Members {
			v.add("groups", "%s has %s (%s) with %q and %q", g.Group, m.MemberID, text(m.InstanceID), m.ProtocolMetadata, m.MemberAssignment)
		}
	}
	consumer, _ := see[*kmsg.ConsumerGroupDescribeResponse](v, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{consumerGroup}})
	for _, g := range consumer.Groups {
		v.add("groups", "%s is %s at epoch %d", g.Group, g.State, g.Epoch)
		for _, m := range g.Members {
			v.add("groups", "%s has %s at epoch %d, for %v and %s", g.Group, m.MemberID, m.MemberEpoch, m.SubscribedTopics, text(m.SubscribedTopicRegex))
			for _, topic := range m.Assignment.TopicPartitions {
				v.add("groups", "%s gives %s %s %v", g.Group, m.MemberID, topic.Topic, topic.Partitions)
			}
		}
	}
	for _, group := range []string{classicGroup, consumerGroup, stagedGroup} {
		offsets, _ := see[*kmsg.OffsetFetchResponse](v, &kmsg.OffsetFetchRequest{Version: 7, Group: group})
		for _, topic := range offsets.Topics {
			for _, p := range topic.Partitions {
				v.add("offsets", "%s is at %d in %s-%d, epoch %d, %q", group, p.Offset, topic.Topic, p.Partition, p.LeaderEpoch, text(p.Metadata))
			}
		}
	}
}

func (v viewer) transactions() {
	for _, id := range transactionalIDs {
		resp, _ := see[*kmsg.DescribeTransactionsResponse](v, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}})
		for _, t := range resp.TransactionStates {
			v.add("transactions", "%s is %s as producer %d/%d, from %d for %d ms", id, t.State, t.ProducerID, t.ProducerEpoch, t.StartTimestamp, t.TimeoutMillis)
			for _, topic := range t.Topics {
				v.add("transactions", "%s has %s %v", id, topic.Topic, topic.Partitions)
			}
		}
	}
}

func (v viewer) security() {
	acls, _ := see[*kmsg.DescribeACLsResponse](v, &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	})
	for _, r := range acls.Resources {
		for _, acl := range r.ACLs {
			v.add("acls", "%v %v %s: %v %s at %s to %v", r.ResourcePatternType, r.ResourceType, r.ResourceName, acl.PermissionType, acl.Principal, acl.Host, acl.Operation)
		}
	}
	quotas, _ := see[*kmsg.DescribeClientQuotasResponse](v, &kmsg.DescribeClientQuotasRequest{Version: 1})
	for _, entry := range quotas.Entries {
		for _, value := range entry.Values {
			v.add("quotas", "%s %s has %s=%v", entry.Entity[0].Type, text(entry.Entity[0].Name), value.Key, value.Value)
		}
	}
	credentials, _ := see[*kmsg.DescribeUserSCRAMCredentialsResponse](v, &kmsg.DescribeUserSCRAMCredentialsRequest{})
	for _, user := range credentials.Results {
		for _, info := range user.CredentialInfos {
			v.add("users", "%s has mechanism %d with %d iterations", user.User, info.Mechanism, info.Iterations)
		}
	}
}

func password(user string) string { return "password of " + user }

// logIn goes through SCRAM-SHA-256.
func (c *cluster) logIn(user string) {
	c.t.Helper()
	conn, err := c.client.Dial(context.Background(), "tcp", address(1, loginPort))
	must(c.t, err)
	defer conn.Close()
	mechanism := scram.Auth{User: user, Pass: password(user)}.AsSha256Mechanism()
	_, err = sim.Call[kmsg.Response](conn, requestPatience, 1, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()})
	must(c.t, err)
	session, message, err := mechanism.Authenticate(context.Background(), "")
	for done := false; err == nil && !done; {
		var resp *kmsg.SASLAuthenticateResponse
		if resp, err = sim.Call[*kmsg.SASLAuthenticateResponse](conn, requestPatience, 1, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: message}); err == nil {
			done, message, err = session.Challenge(resp.SASLAuthBytes)
		}
	}
	if err != nil {
		c.t.Errorf("%s cannot log in: %v", user, err)
	}
}
