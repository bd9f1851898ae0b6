// Package auth says who is asking and what they may do. It holds no state and
// does no I/O; its values are safe for concurrent use.
package auth

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Principal is who a connection acts as, spelled as in ACLs: "User:alice".
type Principal string

const (
	// Anonymous is the principal of a connection that has not authenticated.
	Anonymous Principal = "User:ANONYMOUS"
	// Self is the program that the node runs in, which may do everything. No
	// connection can prove to be it, since each is a User.
	Self Principal = "Process:self"
)

// User returns the principal of a name that TLS or SASL has proved.
func User(name string) Principal { return Principal("User:" + name) }

// Caller is who is asking, and from where.
type Caller struct {
	Principal Principal
	Host      netip.Addr // never an IPv4 address inside an IPv6 one; the zero value for Self
}

// JavaAddress spells ip as Java does, with no run of zeros left out of an IPv6
// address. That is how ACLs name a host and how Kafka's tools show one.
func JavaAddress(ip netip.Addr) string {
	if ip.Is4() {
		return ip.String()
	}
	var groups []string
	for pair := range slices.Chunk(ip.AsSlice(), 2) {
		groups = append(groups, strconv.FormatUint(uint64(binary.BigEndian.Uint16(pair)), 16))
	}
	return strings.Join(groups, ":")
}

// Operation is something done to a resource. The values are the protocol's.
type Operation int8

// The operations that an ACL can name. No API that is served asks about the tokens'.
const (
	All             Operation = 2 // in an ACL, each of the others
	Read            Operation = 3
	Write           Operation = 4
	Create          Operation = 5
	Delete          Operation = 6
	Alter           Operation = 7
	Describe        Operation = 8
	ClusterAction   Operation = 9
	DescribeConfigs Operation = 10
	AlterConfigs    Operation = 11
	IdempotentWrite Operation = 12
	CreateTokens    Operation = 13
	DescribeTokens  Operation = 14
	TwoPhaseCommit  Operation = 15
)

var operationNames = [...]string{
	All: "All", Read: "Read", Write: "Write", Create: "Create", Delete: "Delete", Alter: "Alter", Describe: "Describe",
	ClusterAction: "ClusterAction", DescribeConfigs: "DescribeConfigs", AlterConfigs: "AlterConfigs",
	IdempotentWrite: "IdempotentWrite", CreateTokens: "CreateTokens", DescribeTokens: "DescribeTokens",
	TwoPhaseCommit: "TwoPhaseCommit",
}

// Valid reports whether op is one of the constants.
func (op Operation) Valid() bool { return All <= op && op <= TwoPhaseCommit }

// String spells op as Kafka's ACL tool does.
func (op Operation) String() string {
	if !op.Valid() {
		return strconv.Itoa(int(op))
	}
	return operationNames[op]
}

// Kind is a type of resource. The values are the protocol's.
type Kind int8

// The kinds of resource that an ACL can name. No API that is served asks about the last two.
const (
	Topic           Kind = 2
	Group           Kind = 3
	Cluster         Kind = 4
	TransactionalID Kind = 5
	DelegationToken Kind = 6
	TokenOwner      Kind = 7
)

var kindNames = [...]string{
	Topic: "Topic", Group: "Group", Cluster: "Cluster", TransactionalID: "TransactionalId",
	DelegationToken: "DelegationToken", TokenOwner: "User",
}

// Valid reports whether k is one of the constants.
func (k Kind) Valid() bool { return Topic <= k && k <= TokenOwner }

// String spells k as Kafka's authorizer does in its log.
func (k Kind) String() string {
	if !k.Valid() {
		return strconv.Itoa(int(k))
	}
	return kindNames[k]
}

// Named returns the resource of this kind with the given name.
func (k Kind) Named(name string) Resource { return Resource{Kind: k, Name: name} }

// Any stands for at least one resource of this kind, whichever it is.
func (k Kind) Any() Resource { return Resource{Kind: k, Any: true} }

// Denied returns the error for a refused operation on this kind of resource.
func (k Kind) Denied() error {
	switch k {
	case Topic:
		return kerr.TopicAuthorizationFailed
	case Group:
		return kerr.GroupAuthorizationFailed
	case TransactionalID:
		return kerr.TransactionalIDAuthorizationFailed
	default:
		return kerr.ClusterAuthorizationFailed
	}
}

// operations returns what can be done to this kind of resource.
func (k Kind) operations() []Operation {
	switch k {
	case Topic:
		return []Operation{Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs}
	case Group:
		return []Operation{Read, Delete, Describe, DescribeConfigs, AlterConfigs}
	case TransactionalID:
		return []Operation{Write, Describe, TwoPhaseCommit}
	default:
		return []Operation{Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite}
	}
}

// ClusterName is the name of the only resource of kind Cluster.
const ClusterName = "kafka-cluster"

// Resource is what an operation acts on.
type Resource struct {
	Kind Kind
	Name string
	Any  bool // see Kind.Any; Name is then unused
}

// String returns the kind and the name, as in "Topic:orders".
func (r Resource) String() string {
	if r.Any {
		return "any " + r.Kind.String()
	}
	return r.Kind.String() + ":" + r.Name
}

// TheCluster returns the only resource of kind Cluster.
func TheCluster() Resource { return Cluster.Named(ClusterName) }

// Authorizer decides whether a principal may do something. It must not keep
// the resource's name, which can point into a request's buffer. The nil
// Authorizer allows everything.
type Authorizer func(Caller, Operation, Resource) bool

// Allows reports whether who may do op to resource.
func (a Authorizer) Allows(who Caller, op Operation, resource Resource) bool {
	return a == nil || a(who, op, resource)
}

// Operations returns everything that who may do to resource, as the bit field
// of a response's "authorized operations".
func (a Authorizer) Operations(who Caller, resource Resource) int32 {
	var bits int32
	for _, op := range resource.Kind.operations() {
		if a.Allows(who, op, resource) {
			bits |= 1 << op
		}
	}
	return bits
}
