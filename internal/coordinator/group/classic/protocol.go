package classic

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
)

// ProtocolsOf copies the protocols out of a request. Of those with one name, the first counts.
func ProtocolsOf(req *kmsg.JoinGroupRequest) []record.Protocol {
	var list []record.Protocol
	seen := make(map[string]bool)
	for _, p := range req.Protocols {
		if !seen[p.Name] {
			seen[p.Name] = true
			list = append(list, record.Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	return list
}

// Metadata returns what the member has said for a protocol, or nil if it does not offer it.
func (m *Member) Metadata(protocol string) []byte {
	for _, p := range m.Protocols {
		if p.Name == protocol {
			return p.Metadata
		}
	}
	return nil
}

func sameProtocols(a, b []record.Protocol) bool {
	return slices.EqualFunc(a, b, func(a, b record.Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}

func (g *Group) countSupport(protocols []record.Protocol, change int) {
	for _, p := range protocols {
		if n, _ := g.supporters.Get(p.Name); n+change == 0 {
			g.supporters.Delete(p.Name)
		} else {
			g.supporters.Set(p.Name, n+change)
		}
	}
}

func (g *Group) allSupport(protocol string) bool {
	n, _ := g.supporters.Get(protocol)
	return n == g.members.Len()
}

// understands reports whether the sender and all members have a protocol in
// common. As in Kafka, a member is also held to what it offered before.
func (g *Group) understands(req *kmsg.JoinGroupRequest) bool {
	if req.ProtocolType == "" || g.state != Empty && req.ProtocolType != g.protocolType {
		return false
	}
	return slices.ContainsFunc(req.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return g.allSupport(p.Name) })
}

// chooseProtocol has each member vote for its favorite among the protocols that
// all support. A tie goes to the choice of the older member.
func (g *Group) chooseProtocol(members []*member) string {
	ballots := make([]string, 0, len(members))
	votes := make(map[string]int)
	for _, m := range members {
		if i := slices.IndexFunc(m.Protocols, func(p record.Protocol) bool { return g.allSupport(p.Name) }); i >= 0 {
			ballots = append(ballots, m.Protocols[i].Name)
			votes[m.Protocols[i].Name]++
		}
	}
	winner, most := "", 0
	for _, name := range ballots {
		if votes[name] > most {
			winner, most = name, votes[name]
		}
	}
	return winner
}
