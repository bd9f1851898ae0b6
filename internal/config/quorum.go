package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

const (
	rolesKey     = "process.roles"
	votersKey    = "controller.quorum.voters"
	bootstrapKey = "controller.quorum.bootstrap.servers"
	autoJoinKey  = "controller.quorum.auto.join.enable"
	heartbeatKey = "broker.heartbeat.interval.ms"
	sessionKey   = "broker.session.timeout.ms"

	// heartbeatsPerSession is the fewest heartbeats that a default leaves in
	// one session when the other of the two settings is given.
	heartbeatsPerSession = 4
)

// Roles says what a node does. At least one is true.
type Roles struct {
	Broker     bool // it holds partitions and serves clients
	Controller bool // it may vote in the quorum, and lead it
}

// Quorum holds the settings by which a node finds its cluster and stays in it.
type Quorum struct {
	// Seeds are the host:port addresses at which to look for the cluster,
	// sorted and distinct. One of them may be this node's own.
	Seeds []string
	// Voters is controller.quorum.voters, or nil. Its addresses are the Seeds.
	Voters     map[ids.NodeID]string
	Joined     bool // the Seeds are Sources.Join
	NoAutoJoin bool // the node votes only once it is told to

	ElectionTimeout     time.Duration
	HeartbeatInterval   time.Duration
	SessionTimeout      time.Duration
	RegistrationTimeout time.Duration // 0: wait for ever
	ControlledShutdown  bool
}

func (ld *loader) loadRoles() {
	roles := splitList(ld.value(rolesKey))
	if len(roles) == 0 {
		ld.fail(rolesKey, "is empty: want broker, controller or broker,controller")
		delete(ld.static, rolesKey)
		roles = splitList(ld.value(rolesKey))
	}
	ld.Roles = Roles{Broker: slices.Contains(roles, "broker"), Controller: slices.Contains(roles, "controller")}
}

// loadQuorum sets Quorum, or records why it cannot. join is Sources.Join.
func (ld *loader) loadQuorum(join []string) {
	ld.Quorum = Quorum{
		NoAutoJoin:          ld.value(autoJoinKey) == "false",
		ElectionTimeout:     toDuration(ld.value("controller.quorum.election.timeout.ms")),
		RegistrationTimeout: toDuration(ld.value("initial.broker.registration.timeout.ms")),
		ControlledShutdown:  ld.value("controlled.shutdown.enable") == "true",
	}
	ld.loadSession()

	before := len(ld.faults)
	ld.loadSeeds(join)
	if len(ld.faults) == before && !ld.unsound(rolesKey, votersKey, bootstrapKey, "node.id", "broker.id") {
		ld.checkRolesInQuorum()
	}
}

// loadSession lets the default of either setting give way to the other. Both
// defaults are far below Kafka's, so a file that sets only one of them would
// otherwise have healthy brokers fenced.
func (ld *loader) loadSession() {
	heartbeat, session := toDuration(ld.value(heartbeatKey)), toDuration(ld.value(sessionKey))
	switch {
	case !ld.isSet(sessionKey):
		session = max(session, heartbeat*heartbeatsPerSession)
	case !ld.isSet(heartbeatKey):
		heartbeat = min(heartbeat, session/heartbeatsPerSession)
	case 2*heartbeat > session:
		ld.warn(heartbeatKey, "one late heartbeat would fence a healthy broker: want at most half of %s (%d)",
			sessionKey, session.Milliseconds())
	}
	ld.Quorum.HeartbeatInterval, ld.Quorum.SessionTimeout = heartbeat, session
}

func (ld *loader) loadSeeds(join []string) {
	q := &ld.Quorum
	voters, servers := splitList(ld.value(votersKey)), splitList(ld.value(bootstrapKey))
	for _, name := range []string{votersKey, bootstrapKey} {
		if len(join) > 0 && ld.value(name) != "" {
			ld.fail(name, "--join is given too, and also says where the cluster is: keep one of them")
		}
	}
	members := splitList(strings.Join(join, ","))
	if len(join) > 0 && len(members) == 0 {
		// A shell variable that was not set would found a second cluster.
		ld.faults = append(ld.faults, errors.New("--join is empty: give it the host:port of a node, or leave it out"))
	}
	for _, member := range members {
		seed, err := parseSeed(member)
		if err == nil && strings.HasSuffix(seed, ":0") {
			err = errors.New("want the port that the other node listens on")
		}
		if err != nil {
			ld.faults = append(ld.faults, fmt.Errorf("--join: %s is not allowed: %w", quote(member), err))
			continue
		}
		q.Seeds, q.Joined = append(q.Seeds, seed), true
	}
	for _, member := range servers {
		seed, err := parseSeed(member)
		if err != nil {
			ld.fail(bootstrapKey, "%s is not allowed: %v", quote(member), err)
		}
		q.Seeds = append(q.Seeds, seed)
	}
	if len(voters) > 0 {
		if len(servers) > 0 {
			ld.warn(bootstrapKey, "setting ignored: %s (%s) is set too", votersKey, ld.source(votersKey))
		}
		q.Seeds, q.Voters = nil, map[ids.NodeID]string{}
	}
	for _, member := range voters {
		if err := q.addVoter(member); err != nil {
			ld.fail(votersKey, "%s is not allowed: %v", quote(member), err)
		}
	}
	slices.Sort(q.Seeds)
	q.Seeds = slices.Compact(q.Seeds)
}

// addVoter takes one member of controller.quorum.voters.
func (q *Quorum) addVoter(member string) error {
	number, address, found := strings.Cut(member, "@")
	id, err := strconv.ParseUint(number, 10, 31)
	if !found || err != nil {
		return errors.New("want id@host:port, such as 1@localhost:9093")
	}
	seed, err := parseSeed(address)
	switch {
	case err != nil:
		return err
	case q.Voters[ids.NodeID(id)] != "":
		return fmt.Errorf("node %d is listed twice", id)
	case slices.Contains(q.Seeds, seed):
		return errors.New("another voter has the same address")
	}
	q.Voters[ids.NodeID(id)], q.Seeds = seed, append(q.Seeds, seed)
	return nil
}

// parseSeed returns the normal form of a host:port that is to be dialled.
func parseSeed(address string) (string, error) {
	host, port, err := parseAddress(address)
	switch {
	case err != nil:
		return "", err
	case isWildcard(host):
		return "", errors.New("no node can dial that host: want a name or an address at which the others reach it")
	case host == "":
		host = "localhost"
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}

func (ld *loader) checkRolesInQuorum() {
	q := &ld.Quorum
	if !ld.Roles.Controller {
		if len(q.Seeds) == 0 {
			ld.fail(rolesKey, "a node that is only a broker needs a controller: give %s, %s or --join", bootstrapKey, votersKey)
		}
		if ld.isSet(autoJoinKey) && !q.NoAutoJoin {
			ld.fail(autoJoinKey, "only a controller can vote: remove the setting, or add controller to %s", rolesKey)
		}
	}
	switch _, votes := q.Voters[ld.NodeID]; {
	case q.Voters == nil:
	case !ld.NodeIDSet:
		ld.fail(votersKey, "names nodes by id, and this node has none: set node.id")
	case ld.Roles.Controller && !votes:
		ld.fail(votersKey, "lacks this controller, whose node.id (%s) is %d: add it, or set %s=broker",
			ld.source("node.id"), ld.NodeID, rolesKey)
	case !ld.Roles.Controller && votes:
		ld.fail(votersKey, "has this node's node.id (%s), %d, but the node is only a broker: give it another id, or add controller to %s",
			ld.source("node.id"), ld.NodeID, rolesKey)
	}
}
