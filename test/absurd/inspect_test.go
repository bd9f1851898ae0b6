package absurd

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

// inspect describes all that a node holds, as an operator's tool does. What one
// request has stored must not keep the reply to another from being encoded.
func (r *run) inspect(id int) (replies []kmsg.Response) {
	var groups, transactions []string
	for _, g := range look[*kmsg.ListGroupsResponse](r, id, &kmsg.ListGroupsRequest{}).Groups {
		groups = append(groups, g.Group)
	}
	for _, t := range look[*kmsg.ListTransactionsResponse](r, id, kmsg.NewPtrListTransactionsRequest()).TransactionStates {
		transactions = append(transactions, t.TransactionalID)
	}
	configs := &kmsg.DescribeConfigsRequest{IncludeSynonyms: true}
	describe := func(kind kmsg.ConfigResourceType, name string) {
		configs.Resources = append(configs.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
	}
	describe(kmsg.ConfigResourceTypeBroker, "")
	describe(kmsg.ConfigResourceTypeBroker, fmt.Sprint(id))
	for topic := range r.image().Topics() {
		describe(kmsg.ConfigResourceTypeTopic, topic.Name)
	}
	for group := range r.image().ConfiguredGroups() {
		describe(kmsg.ConfigResourceTypeGroupConfig, group)
	}
	requests := []kmsg.Request{
		configs, &kmsg.ListConfigResourcesRequest{}, &kmsg.MetadataRequest{}, &kmsg.DescribeLogDirsRequest{},
		&kmsg.DescribeGroupsRequest{Groups: groups}, &kmsg.ConsumerGroupDescribeRequest{Groups: groups},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: transactions},
		&kmsg.DescribeACLsRequest{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		},
		&kmsg.DescribeUserSCRAMCredentialsRequest{}, &kmsg.DescribeClientQuotasRequest{}, &private.ListClientsRequest{}, &private.ListDisksRequest{},
	}
	for _, group := range groups {
		requests = append(requests,
			&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}, &private.ListRebalancesRequest{Group: group})
	}
	for _, req := range requests {
		replies = append(replies, look[kmsg.Response](r, id, req))
	}
	return replies
}

// facts counts the values in the replies of an inspection, whose lists have no fixed order.
type facts map[fact]int

type fact struct {
	api          kmsg.Key
	field, value string
}

func (r *run) facts() facts {
	synctest.Wait()
	counts := facts{}
	for _, resp := range r.inspect(1) {
		walk(reflect.ValueOf(resp), "", func(field string, v reflect.Value) {
			counts[fact{kmsg.Key(resp.Key()), field, show(v.Interface())}]++
		})
	}
	return counts
}

// expectReplayed requires that a node's logs have given it the state that it had.
func (r *run) expectReplayed(before, after facts) {
	// As in Kafka, ids change their coordinator at the restart after its topic has grown.
	sameShards := !r.resized(metadata.OffsetsTopic) && !r.resized(metadata.TransactionsTopic)
	for _, side := range []facts{before, after} {
		for f := range side {
			var wrong bool
			switch f.api {
			case kmsg.DescribeConfigs, kmsg.ListConfigResources, kmsg.DescribeACLs, kmsg.DescribeUserSCRAMCredentials, kmsg.DescribeClientQuotas:
				wrong = after[f] != before[f]
			case kmsg.ConsumerGroupDescribe:
				wrong = sameShards && after[f] != before[f] && slices.Contains(memberFields, f.field)
			case kmsg.OffsetFetch, kmsg.DescribeTransactions:
				// A coordinator that loads expires what is due, and its new epoch may overtake a forged one.
				wrong = sameShards && after[f] > before[f] && slices.Contains(storedFields, f.field) && len(r.forged) == 0
			}
			if wrong {
				r.t.Errorf("%s had %d of %s:%s before the restart, and has %d", f.api.Name(), before[f], f.field, f.value, after[f])
				return
			}
		}
	}
}

func (r *run) resized(internal string) bool {
	topic := r.image().Topic(internal)
	return topic != nil && topic.NumPartitions() != internalPartitions
}

var (
	memberFields = []string{"MemberID", "InstanceID", "RackID", "MemberEpoch", "ClientID", "SubscribedTopics", "SubscribedTopicRegex", "MemberType"}
	storedFields = []string{"Offset", "LeaderEpoch", "Metadata", "TransactionalID", "ProducerID", "TimeoutMillis"}
)

// look asks at the newest version. Any error code will do, so long as there is a reply.
func look[Resp kmsg.Response](r *run, id int, req kmsg.Request) Resp {
	key := kmsg.Key(req.Key())
	req.SetVersion(r.served[clientPort][key].MaxVersion)
	resp, err := ask[Resp](r.cluster, id, req)
	if _, refused := errors.AsType[*kerr.Error](err); err != nil && !refused {
		r.t.Errorf("node %d cannot answer %s%s: %v", id, private.NameForKey(key), show(req), err)
	}
	return resp
}
