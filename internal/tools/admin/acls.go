package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACL is one rule.
type ACL struct {
	Permission kmsg.ACLPermissionType      `json:"permission"`
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Type       kmsg.ACLResourceType        `json:"resource_type"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Name       string                      `json:"name"`
}

func aboutACLs(err error) error {
	if errors.Is(err, kerr.SecurityDisabled) {
		return refusal{err, "the cluster has no ACLs, and allows everything; set authorizer.class.name on its nodes"}
	}
	return err
}

// ACLs returns all, by resource and then by principal.
func (c *Client) ACLs(ctx context.Context) ([]ACL, error) {
	resp, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(ctx, c.kgo)
	if err != nil {
		return nil, err
	}
	acls := []ACL{}
	for _, r := range resp.Resources {
		for _, a := range r.ACLs {
			acls = append(acls, ACL{a.PermissionType, a.Principal, a.Host, a.Operation, r.ResourceType, r.ResourcePatternType, r.ResourceName})
		}
	}
	slices.SortFunc(acls, func(a, b ACL) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
			cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
	})
	return acls, aboutACLs(refusedWith(resp.ErrorCode, resp.ErrorMessage))
}

// CreateACLs returns those that were made, or were there already, and the first refusal.
func (c *Client) CreateACLs(ctx context.Context, acls []ACL) (made []ACL, _ error) {
	req := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Type, ResourceName: a.Name, ResourcePatternType: a.Pattern,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	resp, err := req.RequestWith(ctx, c.kgo)
	if err != nil {
		return nil, err
	}
	for i, result := range resp.Results[:min(len(resp.Results), len(acls))] {
		if err = cmp.Or(err, refusedWith(result.ErrorCode, result.ErrorMessage)); result.ErrorCode == 0 {
			made = append(made, acls[i])
		}
	}
	return made, aboutACLs(err)
}

// DeleteACLs deletes exactly these.
func (c *Client) DeleteACLs(ctx context.Context, acls []ACL) error {
	for some := range slices.Chunk(acls, maxResources) {
		req := kmsg.NewPtrDeleteACLsRequest()
		for _, a := range some {
			req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: a.Type, ResourceName: &a.Name, ResourcePatternType: a.Pattern,
				Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		resp, err := req.RequestWith(ctx, c.kgo)
		if err != nil {
			return err
		}
		for _, result := range resp.Results {
			err = cmp.Or(err, refusedWith(result.ErrorCode, result.ErrorMessage))
			for _, match := range result.MatchingACLs {
				err = cmp.Or(err, refusedWith(match.ErrorCode, match.ErrorMessage))
			}
		}
		if err != nil {
			return aboutACLs(err)
		}
	}
	return nil
}
