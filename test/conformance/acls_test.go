package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	onTopic   = kmsg.ACLResourceTypeTopic
	onGroup   = kmsg.ACLResourceTypeGroup
	onCluster = kmsg.ACLResourceTypeCluster
	onTxnID   = kmsg.ACLResourceTypeTransactionalId

	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed
)

type acl kmsg.CreateACLsRequestCreation

// may is an ACL that allows an operation from anywhere, and is yet to be given to someone.
func may(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) acl {
	return acl{
		ResourceType: kind, ResourceName: name, ResourcePatternType: literal,
		Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
}

func mayOnCluster(op kmsg.ACLOperation) acl { return may(op, onCluster, "kafka-cluster") }

func (a acl) with(change func(*acl)) acl {
	change(&a)
	return a
}

func (a acl) to(user string) acl   { return a.with(func(a *acl) { a.Principal = "User:" + user }) }
func (a acl) from(host string) acl { return a.with(func(a *acl) { a.Host = host }) }
func (a acl) asPrefix() acl        { return a.with(func(a *acl) { a.ResourcePatternType = prefixed }) }
func (a acl) denied() acl {
	return a.with(func(a *acl) { a.PermissionType = kmsg.ACLPermissionTypeDeny })
}

type aclFilter kmsg.DeleteACLsRequestFilter

func anyACL() aclFilter {
	return aclFilter{ResourceType: 1, ResourcePatternType: 1, Operation: 1, PermissionType: 1}
}

func aclsOf(user string) aclFilter {
	return anyACL().with(func(f *aclFilter) { f.Principal = new("User:" + user) })
}

func (a acl) filter() aclFilter {
	return aclFilter{
		ResourceType: a.ResourceType, ResourceName: &a.ResourceName, ResourcePatternType: a.ResourcePatternType,
		Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
	}
}

func (f aclFilter) with(change func(*aclFilter)) aclFilter {
	change(&f)
	return f
}

func (f aclFilter) describe() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

func creatingACLs(acls ...acl) *kmsg.CreateACLsRequest {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation(a))
	}
	return req
}

func deletingACLs(filters ...aclFilter) *kmsg.DeleteACLsRequest {
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter(f))
	}
	return req
}

// aclSet is keyed by text, since kmsg's tags cannot be compared.
type aclSet map[string]bool

func setOf(acls ...acl) aclSet {
	set := aclSet{}
	for _, a := range acls {
		set[sortKey(a)] = true
	}
	return set
}

func (c *client) findACLs(v int16, f aclFilter) aclSet {
	c.Helper()
	resp := call[*kmsg.DescribeACLsResponse](c, v, f.describe())
	require(c, "DescribeAcls error", resp.ErrorCode, none)
	var found []acl
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			found = append(found, acl{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ResourcePatternType: r.ResourcePatternType,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
			})
		}
	}
	equal(c, "distinct ACLs", len(setOf(found...)), len(found))
	return setOf(found...)
}

// createACLs returns once the client's node enforces them.
func (c *client) createACLs(acls ...acl) {
	c.Helper()
	require(c, "CreateAcls errors", errorsIn(call[kmsg.Response](c, newest(kmsg.CreateACLs), creatingACLs(acls...))), nil)
	for _, a := range acls {
		eventually(c, "the ACL", setOf(a), func() aclSet { return c.findACLs(newest(kmsg.DescribeACLs), a.filter()) })
	}
}

// asUserWho logs in as a new user who has these ACLs and no others.
func (c *client) asUserWho(acls ...acl) *client {
	c.Helper()
	user := c.newUser()
	given := make([]acl, len(acls))
	for i, a := range acls {
		given[i] = a.to(user)
	}
	c.createACLs(given...)
	return c.as(user)
}

func TestWithoutAnAuthorizerTheACLAPIsAreDisabled(t *testing.T) {
	begin(t).eachVersion(kmsg.CreateACLs, func(c *client, v int16) {
		a := may(kmsg.ACLOperationRead, onTopic, freshName()).to("alice")
		expect(c, call[*kmsg.DescribeACLsResponse](c, v, anyACL().describe()), &kmsg.DescribeACLsResponse{ErrorCode: securityDisabled})
		expect(c, call[*kmsg.CreateACLsResponse](c, v, creatingACLs(a)),
			&kmsg.CreateACLsResponse{Results: list(kmsg.CreateACLsResponseResult{ErrorCode: securityDisabled})})
		expect(c, call[*kmsg.DeleteACLsResponse](c, v, deletingACLs(a.filter())),
			&kmsg.DeleteACLsResponse{Results: list(kmsg.DeleteACLsResponseResult{ErrorCode: securityDisabled})})
	})
}

func TestAnACLIsCreatedOnceDescribedAndDeleted(t *testing.T) {
	beginSecured(t).eachVersion(kmsg.CreateACLs, func(c *client, v int16) {
		user := freshName()
		a := may(kmsg.ACLOperationRead, onTopic, freshName()).to(user).from("10.1.2.3")
		expect(c, call[*kmsg.CreateACLsResponse](c, v, creatingACLs(a, a)), &kmsg.CreateACLsResponse{Results: make([]kmsg.CreateACLsResponseResult, 2)})
		c.createACLs(a)
		equal(c, "ACLs", c.findACLs(v, aclsOf(user)), setOf(a))

		deleted := kmsg.DeleteACLsResponseResult{MatchingACLs: list(kmsg.DeleteACLsResponseResultMatchingACL{
			ResourceType: onTopic, ResourceName: a.ResourceName, ResourcePatternType: literal,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
		})}
		expect(c, call[*kmsg.DeleteACLsResponse](c, v, deletingACLs(aclsOf(user), a.filter(), aclsOf(freshName()))),
			&kmsg.DeleteACLsResponse{Results: list(deleted, deleted, kmsg.DeleteACLsResponseResult{})})
		eventually(c, "ACLs", setOf(), func() aclSet { return c.findACLs(v, aclsOf(user)) })
	})
}

func TestFiltersPickACLs(t *testing.T) {
	c := beginSecured(t)
	user, read := freshName(), kmsg.ACLOperationRead
	exact, prefix, wildcard := may(read, onTopic, "ab").to(user), may(read, onTopic, "a").to(user).asPrefix(), may(read, onTopic, "*").to(user)
	same, group := exact.asPrefix(), may(kmsg.ACLOperationAll, onGroup, "ab").to(user).denied().from("10.0.0.0/8")
	c.createACLs(exact, prefix, wildcard, same, group)

	named := func(name string, pattern kmsg.ACLResourcePatternType) func(*aclFilter) {
		return func(f *aclFilter) { f.ResourceName, f.ResourcePatternType = &name, pattern }
	}
	for name, test := range map[string]struct {
		narrow func(*aclFilter)
		want   []acl
	}{
		"a kind":           {func(f *aclFilter) { f.ResourceType = onGroup }, list(group)},
		"a name":           {named("ab", kmsg.ACLResourcePatternTypeAny), list(exact, same, group)},
		"a literal":        {named("ab", literal), list(exact, group)},
		"a prefix":         {named("a", prefixed), list(prefix)},
		"the wildcard":     {named("*", literal), list(wildcard)},
		"what bears on it": {named("abc", kmsg.ACLResourcePatternTypeMatch), list(prefix, same, wildcard)},
		"all prefixes":     {func(f *aclFilter) { f.ResourcePatternType = prefixed }, list(prefix, same)},
		"an operation":     {func(f *aclFilter) { f.Operation = kmsg.ACLOperationAll }, list(group)},
		"an implied one":   {func(f *aclFilter) { f.Operation = kmsg.ACLOperationDescribe }, nil},
		"denials":          {func(f *aclFilter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }, list(group)},
		"a host as text":   {func(f *aclFilter) { f.Host = new("10.0.0.1") }, nil},
	} {
		equal(c, name, c.findACLs(newest(kmsg.DescribeACLs), aclsOf(user).with(test.narrow)), setOf(test.want...))
	}
}

func TestABadACLIsRefusedAlone(t *testing.T) {
	c := beginSecured(t)
	for name, spoil := range map[string]func(*acl){
		"no name":           func(a *acl) { a.ResourceName = "" },
		"another cluster":   func(a *acl) { a.ResourceType = onCluster },
		"no type of user":   func(a *acl) { a.Principal = "alice" },
		"a malformed block": func(a *acl) { a.Host = "10.0.0.0/33" },
	} {
		good := may(kmsg.ACLOperationRead, onTopic, freshName()).to(freshName())
		results := call[*kmsg.CreateACLsResponse](c, newest(kmsg.CreateACLs), creatingACLs(good.with(spoil), good)).Results
		equal(c, name, list(results[0].ErrorCode, results[1].ErrorCode), list[int16](invalidRequest, none))
		c.explained(results[0].ErrorMessage)
	}
	for _, req := range list[kmsg.Request](&kmsg.DescribeACLsRequest{}, creatingACLs(acl{}), deletingACLs(aclFilter{})) {
		c.run("unknown parts", func(c *client) {
			c.write(frame(3, req, 1))
			c.expectClosed()
		})
	}
}

func TestACLsDecideAsKafkasAuthorizerDoes(t *testing.T) {
	c := beginSecured(t)
	t1 := c.newTopic(1)
	const read, describe, all = kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationAll
	on := func(op kmsg.ACLOperation) acl { return may(op, onTopic, t1.name) }
	bits := func(ops ...kmsg.ACLOperation) (field int32) {
		for _, op := range ops {
			field |= 1 << op
		}
		return field
	}
	const hidden, everything = 0, 3576
	for name, test := range map[string]struct {
		acls []acl
		want int32
	}{
		"reading implies describing":  {list(on(read)), bits(read, describe)},
		"creating implies nothing":    {list(on(kmsg.ACLOperationCreate)), hidden},
		"altering settings":           {list(on(describe), on(kmsg.ACLOperationAlterConfigs)), bits(describe, 10, 11)},
		"all":                         {list(on(all)), everything},
		"a prefix":                    {list(may(read, onTopic, t1.name[:5]).asPrefix()), bits(read, describe)},
		"a longer prefix":             {list(may(read, onTopic, t1.name+"x").asPrefix()), hidden},
		"the wildcard":                {list(may(read, onTopic, "*")), bits(read, describe)},
		"a star as a prefix":          {list(may(read, onTopic, "*").asPrefix()), hidden},
		"another kind":                {list(may(all, onGroup, t1.name), mayOnCluster(all)), hidden},
		"its host":                    {list(on(read).from("127.0.0.1")), bits(read, describe)},
		"its block":                   {list(on(read).from("127.0.0.0/8")), bits(read, describe)},
		"another host":                {list(on(read).from("10.0.0.1")), hidden},
		"a wider denial":              {list(on(all), may(all, onTopic, "*").denied()), hidden},
		"a narrower denial":           {list(may(all, onTopic, "*"), on(read).denied()), everything &^ bits(read)},
		"a denial for another host":   {list(on(all), on(all).denied().from("10.0.0.1")), everything},
		"a denial of what is implied": {list(on(read), on(describe).denied()), hidden},
	} {
		req := metadataRequest(t1.name)
		req.IncludeTopicAuthorizedOperations = true
		entry := only(c, c.asUserWho(test.acls...).metadata(newest(kmsg.Metadata), req).Topics)
		if test.want == hidden {
			equal(c, name, entry.ErrorCode, topicAuthorizationFailed)
			equal(c, name+": id", entry.TopicID, [16]byte{})
		} else {
			equal(c, name, entry.AuthorizedOperations, test.want)
		}
	}

	c.createACLs(on(read).to("*"))
	equal(c, "for everyone", c.asUserWho().describe(t1.name).ErrorCode, none)
	call[kmsg.Response](c, newest(kmsg.DeleteACLs), deletingACLs(on(read).to("*").filter()))
}
