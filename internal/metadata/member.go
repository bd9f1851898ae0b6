package metadata

import "github.com/odradek-mq/odradek/internal/ids"

// Member is a node that gets the metadata log, as a voter or as a learner. Every
// node is one, whether or not it is also a Broker. The members of an image are
// Raft's configuration at that point in the log.
type Member struct {
	RaftID ids.RaftID
	Node   ids.NodeID
	// Dir is the id of its metadata directory, by which Kafka's tools name it.
	Dir ids.DirID
	// Endpoint is where other nodes reach it: its controller listener if it has
	// one, and else its listener for other brokers.
	Endpoint Endpoint

	// Controller says that it has the controller role, without which it never votes.
	Controller bool
	Voter      bool
	Seat       Seat
	// WantedVoters is how many voters its settings call for.
	WantedVoters int32
	// Seedless says that its settings name no other node. If it is wiped, it
	// knows of the cluster only by being dialled.
	Seedless bool
	// FormatLevel is the newest level of FormatFeature that its build knows.
	FormatLevel int16
}

// Seat says when a member is to vote. The numbers are part of the format.
type Seat int8

const (
	// SeatIfNeeded is taken while the quorum has too few voters.
	SeatIfNeeded Seat = iota
	// SeatAlways is taken as soon as the member has caught up.
	SeatAlways
	// SeatNever is not taken, because of the member's settings.
	SeatNever
	// SeatRemoved is not taken, because an operator took it away.
	SeatRemoved
)
