package private

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListRebalancesRequest asks a group's coordinator why the group has rebalanced.
type ListRebalancesRequest struct {
	versioned
	Group string
}

// ListRebalancesResponse has the last few that this coordinator has seen, oldest first.
type ListRebalancesResponse struct {
	versioned
	Outcome
	Rebalances []Rebalance
}

// Rebalance is the start of one.
type Rebalance struct {
	AtMillis int64
	// Epoch is the generation or group epoch that it leads to.
	Epoch, Members int32
	Cause          string
	// These are empty unless the cause is about a member. Reason is that member's own.
	Member, Host, Reason string
}

func (*ListRebalancesRequest) Key() int16                  { return ListRebalances.Int16() }
func (*ListRebalancesRequest) ResponseKind() kmsg.Response { return new(ListRebalancesResponse) }
func (m *ListRebalancesRequest) AppendTo(b []byte) []byte  { return appendText(b, m.Group) }

func (m *ListRebalancesRequest) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Group = readText(r)
	return r.Complete()
}

func (*ListRebalancesResponse) Key() int16                { return ListRebalances.Int16() }
func (*ListRebalancesResponse) RequestKind() kmsg.Request { return new(ListRebalancesRequest) }

func (m *ListRebalancesResponse) AppendTo(b []byte) []byte {
	return appendArray(m.appendTo(b), m.Rebalances, Rebalance.appendTo)
}

func (m *ListRebalancesResponse) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Outcome, m.Rebalances = readOutcome(r), readArray(r, readRebalance)
	return r.Complete()
}

func (m Rebalance) appendTo(b []byte) []byte {
	b = kbin.AppendInt32(kbin.AppendInt32(kbin.AppendInt64(b, m.AtMillis), m.Epoch), m.Members)
	for _, text := range []string{m.Cause, m.Member, m.Host, m.Reason} {
		b = appendText(b, text)
	}
	return b
}

func readRebalance(r *kbin.Reader) Rebalance {
	return Rebalance{
		AtMillis: r.Int64(), Epoch: r.Int32(), Members: r.Int32(),
		Cause: readText(r), Member: readText(r), Host: readText(r), Reason: readText(r),
	}
}
