package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	aclCount = 10_000
	// aclsARequest keeps below the most records that Kafka's controller takes in one operation.
	aclsARequest = 1000
	// turns is how often two floods that are compared alternate in a round, so that both meet the same noise.
	turns = 20

	heldRate = 5e6 // bytes a second
	// heldRounds is how many times longer than a round a quota is watched: more than its 11 windows.
	heldRounds = 5
)

// aclRound compares a user whose every request is checked against the ACLs with a super user.
func (f flood) aclRound(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
	if err := c.createACLs(); err != nil {
		return nil, err
	}
	var floods [2]*written
	for i, user := range []string{checkedUser, superUser} {
		w, err := f.via(door{user: user}).begin(ctx, c)
		if err != nil {
			return nil, err
		}
		defer w.close()
		floods[i] = w
	}
	for turn := range 2 * turns {
		if err := floods[turn%2].run(c, length/turns); err != nil {
			return nil, err
		}
	}
	checked, super := floods[0], floods[1]
	s := sample{requestCPU: checked.microsEach(), checkedCPU: 100 * checked.microsEach() / super.microsEach()}
	if err := c.verify(checked.topic, checked.producers...); err != nil {
		return nil, err
	}
	return s, errors.Join(c.admin.DeleteTopic(checked.topic), c.finishRound(ctx, super.topic, super.producers...))
}

// createACLs lets checkedUser write to the benchmark's topics, by the last of aclCount rules.
// A quarter of the others are about those topics too, and the rest about names much like theirs.
func (c *cluster) createACLs() error {
	if c.hasACLs {
		return nil
	}
	rule := func(user, name string, pattern kmsg.ACLResourcePatternType, permission kmsg.ACLPermissionType) kmsg.CreateACLsRequestCreation {
		return kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: pattern,
			Principal: "User:" + user, Host: "*", Operation: kmsg.ACLOperationWrite, PermissionType: permission,
		}
	}
	const literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	const allow, deny = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	var rules []kmsg.CreateACLsRequestCreation
	for i := 0; len(rules) < aclCount; i++ {
		other, name := fmt.Sprint("user", i), fmt.Sprint(topicPrefix, "-", i)
		rules = append(rules,
			rule(other, topicPrefix, prefixed, allow), rule(other, name, literal, allow),
			rule(checkedUser, name, prefixed, allow), rule(checkedUser, name, literal, deny))
	}
	rules[aclCount-1] = rule(checkedUser, topicPrefix, prefixed, allow)
	for part := range slices.Chunk(rules, aclsARequest) {
		if err := c.admin.CreateACLs(part); err != nil {
			return err
		}
	}
	c.hasACLs = true
	return nil
}

// quotaRound has one client write all that it may under a quota, which it does not heed,
// and compares another's rate meanwhile with that before and after.
func quotaRound(held, other flood) func(context.Context, *cluster, time.Duration) (sample, error) {
	return func(ctx context.Context, c *cluster, length time.Duration) (sample, error) {
		if err := c.admin.LimitWrites(heldUser, heldRate); err != nil {
			return nil, err
		}
		alone, err := other.begin(ctx, c)
		if err != nil {
			return nil, err
		}
		defer alone.close()
		beside, err := other.begin(ctx, c)
		if err != nil {
			return nil, err
		}
		defer beside.close()
		slow, err := held.via(door{user: heldUser}).begin(ctx, c)
		if err != nil {
			return nil, err
		}
		defer slow.close()

		if err := alone.run(c, length); err != nil {
			return nil, err
		}
		var both errgroup.Group
		both.Go(func() error { return slow.run(c, heldRounds*length) })
		both.Go(func() error { return beside.run(c, heldRounds*length) })
		if err := errors.Join(both.Wait(), alone.run(c, length)); err != nil {
			return nil, err
		}
		s := sample{heldWriteRate: held.byteFigures(slow)[writeRate], otherRate: 100 * beside.requestsASecond() / alone.requestsASecond()}
		for _, w := range []*written{alone, beside} {
			if err := errors.Join(c.verify(w.topic, w.producers...), c.admin.DeleteTopic(w.topic)); err != nil {
				return nil, err
			}
		}
		return s, c.finishRound(ctx, slow.topic, slow.producers...)
	}
}
