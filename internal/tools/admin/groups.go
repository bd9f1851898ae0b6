package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/wire/private"
)

// GroupSummary is a line of a listing.
type GroupSummary struct {
	Name string `json:"name"`
	// Type is its protocol, "classic" or "consumer".
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

// Groups returns them by name. With an error, it has those of the brokers that answered.
func (c *Client) Groups(ctx context.Context) ([]GroupSummary, error) {
	listed, err := c.kadm.ListGroups(ctx)
	groups := []GroupSummary{}
	for _, g := range listed.Sorted() {
		groups = append(groups, GroupSummary{g.Group, strings.ToLower(g.GroupType), g.State, g.Coordinator})
	}
	return groups, err
}

// Group is all that there is to say of one.
type Group struct {
	Name        string `json:"name"`
	State       string `json:"state"`
	Assignor    string `json:"assignor"`
	Coordinator int32  `json:"coordinator"`
	// Lag sums that of the partitions.
	Lag        int64            `json:"lag"`
	Members    []Member         `json:"members"`
	Partitions []GroupPartition `json:"partitions"`
	// Rebalances are the last few, oldest first. They are null unless the broker is Odradek.
	Rebalances []Rebalance `json:"rebalances"`
}

// Member is one of a group.
type Member struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
}

// GroupPartition is how far a group has come in a partition. What is not known is null.
type GroupPartition struct {
	PartitionID
	Committed *int64 `json:"committed"`
	End       *int64 `json:"end_offset"`
	Lag       *int64 `json:"lag"`
	Member    string `json:"member"`
}

// Rebalance is the start of one.
type Rebalance struct {
	At time.Time `json:"time"`
	// Epoch is the generation or group epoch that it led to.
	Epoch   int32  `json:"epoch"`
	Members int32  `json:"members"`
	Cause   string `json:"cause"`
	// These are empty unless the cause is about a member. Reason is that member's own.
	Member string `json:"member"`
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

func aboutGroup(err error, name string) error {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return refusal{err, fmt.Sprintf(`there is no group %q; "odradek group list" shows those that there are`, name)}
	}
	return about(err, "group %q", name)
}

// DescribeGroup takes one of either protocol.
func (c *Client) DescribeGroup(ctx context.Context, name string) (Group, error) {
	g, err := c.groupLag(ctx, name)
	if err == nil && c.odradek {
		g.Rebalances, err = c.rebalances(ctx, g)
	}
	return g, aboutGroup(err, name)
}

func (c *Client) groupLag(ctx context.Context, name string) (Group, error) {
	all, err := c.kadm.Lag(ctx, name)
	if err != nil {
		return Group{}, err
	}
	return groupOf(all[name])
}

// Lags returns those of some groups that can be described, without their Rebalances.
func (c *Client) Lags(ctx context.Context, names []string) map[string]Group {
	groups := map[string]Group{}
	all, _ := c.kadm.Lag(ctx, names...) // DescribeGroup says why one is missing
	for name, lag := range all {
		if g, err := groupOf(lag); err == nil {
			groups[name] = g
		}
	}
	return groups
}

func groupOf(lag kadm.DescribedGroupLag) (Group, error) {
	if err := lag.Error(); err != nil {
		return Group{}, err
	} else if lag.State == "Dead" { // as brokers before Kafka 4 say it
		return Group{}, kerr.GroupIDNotFound
	}
	g := Group{Name: lag.Group, State: lag.State, Assignor: lag.Protocol, Coordinator: lag.Coordinator.NodeID, Members: []Member{}, Partitions: []GroupPartition{}}
	owned := map[string]int{}
	for _, l := range lag.Lag.Sorted() {
		p := GroupPartition{PartitionID: PartitionID{l.Topic, l.Partition}}
		if l.Commit.At >= 0 {
			p.Committed = &l.Commit.At
		}
		if l.Err == nil {
			p.End, p.Lag, g.Lag = &l.End.Offset, &l.Lag, g.Lag+l.Lag
		}
		if l.Member != nil {
			p.Member = l.Member.MemberID
			owned[p.Member]++
		}
		g.Partitions = append(g.Partitions, p)
	}
	for _, m := range lag.Members {
		g.Members = append(g.Members, Member{m.MemberID, text(m.InstanceID), m.ClientID, strings.TrimPrefix(m.ClientHost, "/"), owned[m.MemberID]})
	}
	return g, nil
}

func (c *Client) rebalances(ctx context.Context, g Group) ([]Rebalance, error) {
	resp, err := askNode[*private.ListRebalancesResponse](ctx, c, g.Coordinator, &private.ListRebalancesRequest{Group: g.Name})
	if err != nil {
		return nil, err
	}
	all := []Rebalance{}
	for _, r := range resp.Rebalances {
		all = append(all, Rebalance{time.UnixMilli(r.AtMillis).UTC(), r.Epoch, r.Members, r.Cause, r.Member, strings.TrimPrefix(r.Host, "/"), r.Reason})
	}
	return all, errorOf(resp.Outcome)
}

// DeleteGroup deletes an empty one with its offsets.
func (c *Client) DeleteGroup(ctx context.Context, name string) error {
	all, err := c.kadm.DeleteGroups(ctx, name)
	if err = cmp.Or(err, refused(all[name].Err, all[name].ErrMessage)); errors.Is(err, kerr.NonEmptyGroup) {
		return errHasMembers(name)
	}
	return aboutGroup(err, name)
}

// DeleteOffsets deletes those of a group in some partitions, to whose topics no member subscribes.
func (c *Client) DeleteOffsets(ctx context.Context, group string, partitions []Partition) error {
	results, err := c.kadm.DeleteOffsets(ctx, group, setOf(partitions))
	results.EachError(func(topic string, _ int32, failure error) { err = cmp.Or(err, aboutTopic(failure, topic)) })
	return aboutGroup(err, group)
}

func setOf(partitions []Partition) (set kadm.TopicsSet) {
	for _, p := range partitions {
		set.Add(p.Topic, p.Index)
	}
	return set
}

func errHasMembers(group string) error {
	return fmt.Errorf(`group %q has members; stop them first, and see "odradek group describe" for who they are`, group)
}

// Seek says where a group's offsets are to go.
type Seek struct {
	Group string
	// Topics are those that the group has offsets in, if there are none.
	Topics     []string
	Partitions []int32 // of each topic; all if there are none
	To         Position
	// By, unless it is 0, is added to each committed offset in place of To.
	By int64
}

// PlanSeek changes nothing, and also works on a group that has members.
func (c *Client) PlanSeek(ctx context.Context, s Seek) ([]Shift, error) {
	committed, err := c.kadm.FetchOffsets(ctx, s.Group)
	if err = cmp.Or(err, committed.Error()); err != nil {
		return nil, aboutGroup(err, s.Group)
	}
	if len(s.Topics) == 0 {
		if s.Topics = slices.Sorted(maps.Keys(committed)); len(s.Topics) == 0 {
			return nil, fmt.Errorf("group %q has no offsets; check its name, or name its topics", s.Group)
		}
	}
	partitions, err := c.Partitions(ctx, s.Topics, s.Partitions)
	if err != nil {
		return nil, err
	}
	spans, err := c.Spans(ctx, partitions, s.To, false)
	if err != nil {
		return nil, err
	}
	shifts := []Shift{}
	for _, p := range partitions {
		shift, span := Shift{PartitionID: p.PartitionID}, spans[p.PartitionID]
		if was, ok := committed.Lookup(p.Topic, p.Index); ok && was.At >= 0 {
			shift.From = &was.At
		}
		switch {
		case s.By != 0 && shift.From == nil:
			continue
		case s.By != 0:
			span.At = *shift.From + s.By
		case span.At > span.End:
			return nil, errBeyondEnd(p.PartitionID, span)
		}
		shift.To = span.Within()
		shifts = append(shifts, shift)
	}
	return shifts, nil
}

// Commit sets the offsets of a group that has no members.
func (c *Client) Commit(ctx context.Context, group string, shifts []Shift) error {
	results, err := c.kadm.CommitOffsets(ctx, group, offsetsOf(shifts))
	if err = cmp.Or(err, results.Error()); errors.Is(err, kerr.UnknownMemberID) {
		return errHasMembers(group)
	}
	return aboutGroup(err, group)
}
