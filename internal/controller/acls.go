package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/auth/acl"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// MaxACLChanges is how many ACLs one request may add or remove, as in Kafka.
const MaxACLChanges = 10_000

// Every node holds all ACLs in memory, and one DescribeAcls may return them all.
const (
	maxACLs = 200_000
	// MaxACLBytes bounds the sum of their sizes.
	MaxACLBytes = 32 << 20
)

// CreateACLs adds those of the ACLs that are not there yet, or with an error none.
func CreateACLs(image *metadata.Image, acls []acl.ACL) ([]metadata.Record, error) {
	records, size, err := changeACLs(image, acls, false)
	switch have := image.ACLs(); {
	case err != nil:
		return nil, err
	case len(records) > MaxACLChanges:
		return nil, reject.With(kerr.PolicyViolation, "one request may create at most %d ACLs; split it", MaxACLChanges)
	case have.Len()+len(records) > maxACLs, have.Size()+size > MaxACLBytes:
		return nil, reject.With(kerr.PolicyViolation,
			"a cluster may have %d ACLs, with %d bytes of text in all; delete some, or replace literal ones with a prefix", maxACLs, MaxACLBytes)
	}
	return records, nil
}

// DeleteACLs removes those of the ACLs that are there.
func DeleteACLs(image *metadata.Image, acls []acl.ACL) ([]metadata.Record, error) {
	records, _, err := changeACLs(image, acls, true)
	return records, err
}

// changeACLs returns a record for each ACL that makes a difference, and the sum of their sizes.
func changeACLs(image *metadata.Image, acls []acl.ACL, remove bool) (records []metadata.Record, size int, err error) {
	seen := make(map[acl.ACL]bool, len(acls))
	for _, a := range acls {
		if err := a.Check(); err != nil {
			return nil, 0, err
		}
		if !seen[a] && image.ACLs().Contains(a) == remove {
			seen[a] = true
			records, size = append(records, metadata.ACLRecord{ACL: a, Removed: remove}), size+a.Size()
		}
	}
	return records, size, nil
}
