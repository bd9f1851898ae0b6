package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

// clusterName is that of the one resource of its type.
const clusterName = "kafka-cluster"

// aclFlags describe some ACLs, either to make them or to find them.
type aclFlags struct {
	principals, hosts            []string
	operations                   []kmsg.ACLOperation
	topics, groups, transactions []string

	cluster, prefixed, deny, producer, consumer bool
	// applying has a resource match every ACL that applies to it.
	applying bool
}

func addACLFlags(cmd *cobra.Command) *aclFlags {
	f, flags := new(aclFlags), cmd.Flags()
	flags.Var(many(&f.principals, principal), "user", "for the user `NAME`, or * for all (repeatable)")
	flags.Var(commas(&f.hosts, anyText), "host", "from the IP `ADDRESS` (repeatable)")
	flags.Var(commas(&f.operations, operation), "operation", "the operation `NAME`, such as read, write, describe or all (repeatable)")
	flags.Var(commas(&f.topics, anyText), "topic", "on the topic `NAME`, or * for all (repeatable)")
	flags.Var(many(&f.groups, anyText), "group", "on the group `NAME`, or * (repeatable)")
	flags.Var(many(&f.transactions, anyText), "transactional-id", "on the transactional `ID`, or * (repeatable)")
	flags.BoolVar(&f.cluster, "cluster", false, "on the cluster")
	flags.BoolVar(&f.prefixed, "prefixed", false, "on all whose names start so")
	flags.BoolVar(&f.deny, "deny", false, "that deny, in place of allowing")
	return f
}

func principal(s string) (string, error) { return "User:" + strings.TrimPrefix(s, "User:"), nil }

func operation(s string) (kmsg.ACLOperation, error) {
	op, err := kmsg.ParseACLOperation(s)
	if err != nil || op < kmsg.ACLOperationAll {
		return 0, errors.New("want all, read, write, create, delete, alter, describe, cluster-action, describe-configs, alter-configs or idempotent-write")
	}
	return op, nil
}

// resources returns an ACL for each that is named, with only its type, name and pattern.
func (f *aclFlags) resources() (named []admin.ACL) {
	pattern := kmsg.ACLResourcePatternTypeLiteral
	if f.prefixed {
		pattern = kmsg.ACLResourcePatternTypePrefixed
	}
	add := func(kind kmsg.ACLResourceType, names []string) {
		for _, name := range names {
			named = append(named, admin.ACL{Type: kind, Name: name, Pattern: pattern})
		}
	}
	add(kmsg.ACLResourceTypeTopic, f.topics)
	add(kmsg.ACLResourceTypeGroup, f.groups)
	add(kmsg.ACLResourceTypeTransactionalId, f.transactions)
	if f.cluster {
		named = append(named, admin.ACL{Type: kmsg.ACLResourceTypeCluster, Name: clusterName, Pattern: kmsg.ACLResourcePatternTypeLiteral})
	}
	return named
}

// matches takes a flag that is left out for anything.
func (f *aclFlags) matches(a admin.ACL) bool {
	prefixed, resources := a.Pattern == kmsg.ACLResourcePatternTypePrefixed, f.resources()
	onResource := func(r admin.ACL) bool {
		applies := prefixed && strings.HasPrefix(r.Name, a.Name) || !prefixed && a.Name == "*"
		return r.Type == a.Type && (r.Name == a.Name && r.Pattern == a.Pattern || f.applying && applies)
	}
	return among(f.principals, a.Principal) && among(f.hosts, a.Host) && among(f.operations, a.Operation) &&
		(!f.deny || a.Permission == kmsg.ACLPermissionTypeDeny) && (!f.prefixed || prefixed) &&
		(len(resources) == 0 || slices.ContainsFunc(resources, onResource))
}

func among[T comparable](wanted []T, item T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, item)
}

// expand returns every combination of the flags.
func (f *aclFlags) expand() (acls []admin.ACL, _ error) {
	switch {
	case len(f.principals) == 0:
		return nil, errors.New("say for whom, with --user")
	case len(f.resources()) == 0:
		return nil, errors.New("say on what, with --topic, --group, --transactional-id or --cluster")
	case (f.producer || f.consumer) && len(f.topics) == 0:
		return nil, errors.New("--producer and --consumer need a --topic")
	case f.consumer && len(f.groups) == 0:
		return nil, errors.New("--consumer needs a --group; to read without one, give --operation read")
	}
	permission, hosts := kmsg.ACLPermissionTypeAllow, f.hosts
	if f.deny {
		permission = kmsg.ACLPermissionTypeDeny
	}
	if len(hosts) == 0 {
		hosts = []string{"*"}
	}
	for _, a := range f.resources() {
		operations := f.operationsOn(a.Type)
		if a.Permission = permission; len(operations) == 0 {
			return nil, errors.New("say which operations on " + a.Name + ", with --operation, --producer or --consumer")
		}
		for _, a.Principal = range f.principals {
			for _, a.Host = range hosts {
				for _, a.Operation = range operations {
					acls = append(acls, a)
				}
			}
		}
	}
	return acls, nil
}

func (f *aclFlags) operationsOn(kind kmsg.ACLResourceType) []kmsg.ACLOperation {
	operations := slices.Clone(f.operations)
	add := func(wanted bool, on kmsg.ACLResourceType, more ...kmsg.ACLOperation) {
		if wanted && kind == on {
			operations = append(operations, more...)
		}
	}
	add(f.producer, kmsg.ACLResourceTypeTopic, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationCreate)
	add(f.producer, kmsg.ACLResourceTypeTransactionalId, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe)
	add(f.consumer, kmsg.ACLResourceTypeTopic, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe)
	add(f.consumer, kmsg.ACLResourceTypeGroup, kmsg.ACLOperationRead)
	slices.Sort(operations)
	return slices.Compact(operations)
}
