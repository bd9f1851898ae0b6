package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func cluster(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	surveyed, err := c.Survey(ctx)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for _, p := range surveyed.Partitions {
		names[p.Topic] = true
	}
	return struct {
		*admin.Cluster
		Health     admin.Health `json:"health"`
		Topics     int          `json:"topics"`
		Partitions int          `json:"partitions"`
	}{surveyed, surveyed.Health(), len(names), len(surveyed.Partitions)}, nil
}

func traffic(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	return c.Throughput(ctx)
}

func disks(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	type placed struct {
		Node int32 `json:"node"`
		admin.Disk
	}
	answers, err := c.Disks(ctx, admin.AnyNode)
	all := []placed{}
	for _, answer := range answers {
		for _, disk := range answer.Value {
			all = append(all, placed{answer.ID, disk})
		}
	}
	if len(all) == 0 {
		err = errors.Join(err, admin.Failures(answers))
	}
	return all, err
}

func nodeSettings(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	id, err := numberIn(r, "id", 31)
	if err != nil {
		return nil, err
	}
	if _, err := c.LiveBrokers(ctx, int32(id)); err != nil {
		return nil, err
	}
	return c.Settings(ctx, admin.OfNode(int32(id)))
}

func topics(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	type line struct {
		admin.TopicSummary
		Offline         int    `json:"offline"`
		UnderReplicated int    `json:"under_replicated"`
		Bytes           *int64 `json:"bytes"`
	}
	all, err := c.Topics(ctx)
	if err != nil {
		return nil, err
	}
	sizes, _ := c.TopicSizes(ctx) // which need a right on the cluster
	lines := make([]line, len(all))
	for i, t := range all {
		lines[i].TopicSummary = t.Summary()
		if size, ok := sizes[t.Name]; ok {
			lines[i].Bytes = &size
		}
		for _, p := range t.Partitions {
			if p.Leader == admin.NoLeader {
				lines[i].Offline++
			} else if len(p.Lagging()) > 0 {
				lines[i].UnderReplicated++
			}
		}
	}
	return lines, nil
}

func topic(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	return c.DescribeTopic(ctx, r.FormValue("name"))
}

func createTopic(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	wanted, err := bodyOf[struct {
		Name       string
		Partitions int32
		Replicas   int16
		Settings   admin.Edits
	}](r)
	if err != nil {
		return nil, err
	}
	return c.CreateTopic(ctx, wanted.Name, wanted.Partitions, wanted.Replicas, wanted.Settings)
}

// groups has null for a lag of which a part is unknown, and says whether some broker's groups are missing.
func groups(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	const patience = 4 * time.Second // for a broker that is silent
	type line struct {
		admin.GroupSummary
		Members *int   `json:"members"`
		Lag     *int64 `json:"lag"`
	}
	listing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	listed, err := c.Groups(listing)
	if len(listed) == 0 && err != nil {
		return nil, err
	}
	names, lines := make([]string, len(listed)), make([]line, len(listed))
	for i, g := range listed {
		names[i], lines[i].GroupSummary = g.Name, g
	}
	describing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	described := c.Lags(describing, names)
	for i, name := range names {
		g, ok := described[name]
		if ok {
			lines[i].Members = new(len(g.Members))
		}
		if ok && !slices.ContainsFunc(g.Partitions, func(p admin.GroupPartition) bool { return p.Lag == nil }) {
			lines[i].Lag = &g.Lag
		}
	}
	return map[string]any{"groups": lines, "partial": err != nil}, nil
}

func group(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	return c.DescribeGroup(ctx, r.FormValue("name"))
}

func planSeek(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	wanted, err := bodyOf[struct {
		Group, To  string
		Topics     []string
		Partitions []int32
	}](r)
	if err != nil {
		return nil, err
	}
	s := admin.Seek{Group: wanted.Group, Topics: wanted.Topics, Partitions: wanted.Partitions}
	if s.To, err = admin.ParsePosition(wanted.To, time.Now()); err != nil {
		return nil, err
	}
	return c.PlanSeek(ctx, s)
}

// seek commits the very offsets that its user has seen in the plan.
func seek(ctx context.Context, c *admin.Client, r *http.Request) (any, error) {
	plan, err := bodyOf[struct {
		Group  string
		Shifts []admin.Shift
	}](r)
	if err != nil {
		return nil, err
	}
	return struct{}{}, c.Commit(ctx, plan.Group, plan.Shifts)
}

func moves(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) { return c.Moves(ctx) }

func transactions(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	return c.Transactions(ctx)
}

// acls gives null for a cluster that has no authorizer.
func acls(ctx context.Context, c *admin.Client, _ *http.Request) (any, error) {
	all, err := c.ACLs(ctx)
	if errors.Is(err, kerr.SecurityDisabled) {
		return []admin.ACL(nil), nil
	}
	return all, err
}

func numberIn(r *http.Request, name string, bits int) (int64, error) {
	n, err := strconv.ParseUint(r.FormValue(name), 10, bits)
	if err != nil {
		return 0, problem{http.StatusBadRequest, "the " + name + " has to be a whole number, from 0 on"}
	}
	return int64(n), nil
}
