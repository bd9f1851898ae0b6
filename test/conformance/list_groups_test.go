package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type listedClassicGroup = kmsg.ListGroupsResponseGroup

// awaitAllCoordinators waits until every partition of the offsets topic is loaded.
func (c *client) awaitAllCoordinators() {
	c.Helper()
	for index := range int32(offsetsPartitions) {
		c.awaitCoordinator(groupOnPartition(index))
	}
}

// groupsInEachState returns a new group for each state that ListGroups can show, and one that has only offsets.
func (c *client) groupsInEachState() (stable, preparing, completing, empty, simple listedClassicGroup) {
	c.Helper()
	in := func(state string, m *classicMember) listedClassicGroup {
		return listedClassicGroup{Group: m.group, ProtocolType: m.protocolType, GroupState: state, GroupType: "classic"}
	}
	a, b, d, e := c.newClassicMember(c.newGroup()).lead(nil), c.newWorker(c.newGroup()).lead(nil), c.newWorker(c.newGroup()), c.newWorker(c.newGroup())
	b.disturb()
	d.join()
	c.awaitClassicGroup(d.group, classicCompleting, 1)
	e.lead(nil).leave()
	simple = listedClassicGroup{Group: c.newGroup(), GroupState: classicEmpty, GroupType: "classic"}
	c.commit(outsider(simple.Group), c.newPartition().committedAt(1))
	return in(classicStable, a), in(classicPreparing, b), in(classicCompleting, d), in(classicEmpty, e), simple
}

func TestListGroupsFiltersByStateAndType(t *testing.T) {
	const statesFrom, typesFrom = 4, 5
	c := begin(t)
	c.awaitAllCoordinators()
	stable, preparing, completing, empty, simple := c.groupsInEachState()
	all := list(stable, preparing, completing, empty, simple)
	for name, test := range map[string]struct {
		from          int16
		states, types []string
		want          []listedClassicGroup
	}{
		"no filter":              {0, nil, nil, all},
		"one state":              {statesFrom, list(classicEmpty), nil, list(empty, simple)},
		"two states":             {statesFrom, list(classicPreparing, classicCompleting), nil, list(preparing, completing)},
		"a state in any case":    {statesFrom, list(" sTABLE ", "stable"), nil, list(stable)},
		"unknown states":         {statesFrom, list("Sleeping", "", classicDead), nil, nil},
		"a type in any case":     {typesFrom, nil, list("cLASSIC"), all},
		"other types":            {typesFrom, nil, list("consumer", "share", "streams"), nil},
		"unknown types":          {typesFrom, nil, list("modern", "", " classic"), nil},
		"a state and some types": {typesFrom, list(classicStable), list("modern", "classic"), list(stable)},
	} {
		c.run(name, func(c *client) {
			c.eachVersionFrom(kmsg.ListGroups, test.from, func(c *client, v int16) {
				resp := call[*kmsg.ListGroupsResponse](c, v, &kmsg.ListGroupsRequest{StatesFilter: test.states, TypesFilter: test.types})
				resp.Groups = slices.DeleteFunc(resp.Groups, func(got listedClassicGroup) bool {
					return !slices.ContainsFunc(all, func(ours listedClassicGroup) bool { return ours.Group == got.Group })
				})
				expectAnyOrder(c, resp, &kmsg.ListGroupsResponse{Groups: test.want})
			})
		})
	}
}
