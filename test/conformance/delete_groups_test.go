package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// expectGroupDeletion checks the error of each group. It names each twice, which must make no difference.
func (c *client) expectGroupDeletion(v int16, codes map[string]int16) {
	c.Helper()
	req, want := &kmsg.DeleteGroupsRequest{}, &kmsg.DeleteGroupsResponse{}
	for group, code := range codes {
		req.Groups = append(req.Groups, group, group)
		want.Groups = append(want.Groups, kmsg.DeleteGroupsResponseGroup{Group: group, ErrorCode: code})
	}
	expectAnyOrder(c, call[*kmsg.DeleteGroupsResponse](c, v, req), want)
}

func TestDeleteGroupsDeletesOnlyEmptyGroups(t *testing.T) {
	begin(t).eachVersion(kmsg.DeleteGroups, func(c *client, v int16) {
		stable, preparing, completing, empty, simple := c.groupsInEachState()
		c.expectGroupDeletion(v, nil)
		c.expectGroupDeletion(v, map[string]int16{
			stable.Group: nonEmptyGroup, preparing.Group: nonEmptyGroup, completing.Group: nonEmptyGroup,
			empty.Group: none, simple.Group: none, c.newGroup(): groupIDNotFound,
		})
		for _, kept := range list(stable, preparing, completing) {
			equal(c, "state of a group that was kept", c.describeClassicGroup(kept.Group).State, kept.GroupState)
		}
		equal(c, "state of a deleted group", c.describeClassicGroup(empty.Group).State, classicDead)
		c.expectGroupDeletion(v, map[string]int16{empty.Group: groupIDNotFound, simple.Group: groupIDNotFound})
	})
}

func TestADeletedGroupStartsAfresh(t *testing.T) {
	c := begin(t)
	group, p := c.newGroup(), c.newPartition()
	old, pending := c.newWorker(group).lead(nil), c.newWorker(group)
	c.commit(old.committer(), p.committedAt(5))
	old.leave()
	pending.takeID()
	c.expectGroupDeletion(newest(kmsg.DeleteGroups), map[string]int16{group: none})
	equal(c, "offset", c.committed(group, p), -1)
	expect(c, pending.tryJoin(newest(kmsg.JoinGroup)), notJoined(unknownMemberID, pending.id))

	equal(c, "generation", c.newWorker(group).join().Generation, 1)
	equal(c, "offset in the new group", c.committed(group, p), -1)
}
