// Package kind says what the kinds of group have in common: the interface through
// which offsets, listing and deletion see a group, and the surroundings that a
// group sees. With it the two protocols and the offsets need not know each other.
//
// It has no I/O, and all of it is used under the lock of one shard.
package kind

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/coordinator"
	"github.com/odradek-mq/odradek/internal/coordinator/group/record"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// ShardTimers is the Owner of the timers that are no group's. It is not UTF-8, so
// no group has it as its id.
const ShardTimers = "\xff"

// MaxLogged is how many characters of a client's text a log line holds.
const MaxLogged = 255

// Clip cuts a client's text for the log.
func Clip(text string) string { return fmt.Sprintf("%.*s", MaxLogged, text) }

// Millis converts a time-out as requests and records hold it.
func Millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// Env is the surroundings of a shard's groups, which share one.
type Env struct {
	// Image is replaced between operations. It is never older than what a client
	// can have learnt, but is not to be relied on during replay.
	Image    *metadata.Image
	Settings *config.Broker
	// Logger has a quota, since clients cause its lines.
	Logger *slog.Logger
	// NewUUID returns the random part of a member id, as Java would print it.
	NewUUID func() string
	// Downgrade, if set, is asked before members are removed from a consumer group.
	// It reports whether it has put a classic group without them in its place.
	Downgrade func(op *coordinator.Op, groupID string, leaving []string) bool

	Rebalances Rebalances

	live   *config.Live // made on first use, from liveOf
	liveOf *metadata.Image
}

// GroupSettings returns the settings in force for one group.
func (e *Env) GroupSettings(groupID string) config.Group {
	if e.liveOf != e.Image {
		e.live, e.liveOf = controller.Settings(e.Image, e.Settings), e.Image
	}
	return e.live.Group(e.Image.GroupConfigs(groupID))
}

// Client is where a request came from, as descriptions of a group show it.
type Client struct {
	ID   string
	Host string // such as "/127.0.0.1"
}

// The types of group, as ListGroups names them.
const (
	Classic  = "classic"
	Consumer = "consumer"
)

// Group is a group of either protocol. Its errors are for the client. The Owner
// of its timers is its id, so that they go when it does.
type Group interface {
	ID() string
	Summary() Summary
	// Len returns the number of members.
	Len() int

	// Resume is called once if the group came from the log, to set its timers.
	Resume(op *coordinator.Op)

	// AdmitCommit says whether c may commit offsets, and if so renews its session
	// where the protocol has it so. The check is nil if any partition will do.
	AdmitCommit(op *coordinator.Op, c Committer) (PartitionCheck, error)
	// CheckFetch says whether a member may read the offsets. Whoever is not a
	// member gives no id and an epoch of -1.
	CheckFetch(memberID *string, epoch int32) error
	// CheckOffsetDelete says whether offsets may be deleted, those of subscribed
	// topics apart.
	CheckOffsetDelete() error
	// Subscribed reports whether members may be using a topic's offsets.
	Subscribed(topic string) bool
	// OffsetExpiry reports whether the offsets of topics that are not subscribed
	// may expire at present. Their retention counts from sinceMs, or if that is
	// record.NoTime from each one's commit.
	OffsetExpiry() (sinceMs int64, expires bool)

	// CheckDelete returns nil only if the group is empty.
	CheckDelete() error
	// Tombstones returns the records that remove the group, but for its offsets,
	// from the log. It changes nothing.
	Tombstones() []coordinator.Record
}

// Summary is what ListGroups says of a group.
type Summary struct {
	Type         string // Classic or Consumer
	ProtocolType string // such as "consumer" or "connect"; empty if it never had a member
	State        string // such as "Stable"
}

// Committer is who asks to commit offsets.
type Committer struct {
	MemberID   string
	InstanceID *string
	Epoch      int32 // a generation or a member epoch; -1 from outside the group
	Version    int16 // of the request
	// Transactional says that the request is a TxnOffsetCommit. That comes from a
	// producer, so it is no sign of life from the member that it names.
	Transactional bool
}

// Unnamed reports whether a producer has left out which member it commits for, as
// all do before version 3. Only its own epoch can fence it then.
func (c Committer) Unnamed() bool {
	return c.Transactional && c.Epoch < 0 && c.MemberID == "" && c.InstanceID == nil
}

// PartitionCheck judges one partition of a commit. An error refuses them all.
type PartitionCheck func(topic string, id ids.TopicID, partition int32) error

// Record encodes a record for the log.
func Record(key record.Key, value interface{ Append([]byte) []byte }) coordinator.Record {
	// One allocation holds both parts of most records.
	const typicalValue = 64
	buf := key.Append(make([]byte, 0, len(key.Group)+len(key.Name)+typicalValue))
	n := len(buf)
	buf = value.Append(buf)
	return coordinator.Record{Key: buf[:n:n], Value: buf[n:]}
}

// Tombstone encodes the record that removes a key from the log.
func Tombstone(key record.Key) coordinator.Record {
	return coordinator.Record{Key: key.Append(nil)}
}
