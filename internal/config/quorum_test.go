package config

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/odradek-mq/odradek/internal/ids"
)

const (
	threeVoters = "controller.quorum.voters=1@c:9093,2@b:9093,3@a:9093"
	// These are the settings of a node with one role, but for its id and its seeds.
	onlyController = "process.roles=controller controller.listener.names=CONTROLLER listeners=CONTROLLER://:9093 "
	onlyBroker     = "process.roles=broker controller.listener.names=CONTROLLER listeners=PLAINTEXT://:9092 "
)

func given(pairs string) Sources { return Sources{Set: strings.Fields(pairs)} }

func TestOneOfThreeCombinedNodesLoadsFromKafkasVariables(t *testing.T) {
	text, err := os.ReadFile("testdata/combined.env")
	if err != nil {
		t.Fatal(err)
	}
	b, notices := mustLoad(t, Sources{Env: strings.Split(string(text), "\n")})
	expect(t, "notices", notices, nil)
	expect(t, "node", []any{b.NodeID, b.NodeIDSet, b.Roles}, []any{ids.NodeID(2), true, Roles{Broker: true, Controller: true}})
	expect(t, "voters", b.Quorum.Voters, map[ids.NodeID]string{1: "kafka-1:9093", 2: "kafka-2:9093", 3: "kafka-3:9093"})
	expect(t, "between nodes", []string{b.InterBrokerListener, b.ControllerListener}, []string{"PLAINTEXT", "CONTROLLER"})
	expect(t, "listeners", b.Listeners, []Listener{
		{"PLAINTEXT", "PLAINTEXT", "", 19092, "kafka-2", 19092, false},
		{"CONTROLLER", "PLAINTEXT", "", 9093, "kafka-2", 9093, true},
		{"PLAINTEXT_HOST", "PLAINTEXT", "", 9092, "localhost", 39092, false},
	})
}

func TestANodeWithOneRoleHasOnlyThatRolesListeners(t *testing.T) {
	b, notices := mustLoad(t, given(onlyController+"node.id=2 inter.broker.listener.name=PLAINTEXT "+threeVoters))
	expect(t, "controller's notices", notices, nil)
	expect(t, "controller", []any{b.Roles, b.InterBrokerListener}, []any{Roles{Controller: true}, ""})
	expect(t, "controller's listeners", b.Listeners, []Listener{{"CONTROLLER", "PLAINTEXT", "", 9093, "b", 9093, true}})

	b, notices = mustLoad(t, given(onlyBroker+"node.id=4 "+threeVoters))
	expect(t, "broker's notices", notices, nil)
	expect(t, "broker", []any{b.Roles, b.InterBrokerListener}, []any{Roles{Broker: true}, "PLAINTEXT"})
	expect(t, "broker's listeners", b.Listeners, []Listener{{"PLAINTEXT", "PLAINTEXT", "", 9092, "", 9092, false}})
}

func TestAControllerAdvertisesItsVotersAddressOnlyAsALastResort(t *testing.T) {
	for pairs, want := range map[string]Listener{
		"listeners=CONTROLLER://0.0.0.0:1":      {"CONTROLLER", "PLAINTEXT", "0.0.0.0", 1, "b", 9093, true},
		"listeners=CONTROLLER://h:1":            {"CONTROLLER", "PLAINTEXT", "h", 1, "h", 1, true},
		"advertised.listeners=CONTROLLER://h:1": {"CONTROLLER", "PLAINTEXT", "", 9093, "h", 1, true},

		"listeners=SECOND://:1,CONTROLLER://:2 controller.listener.names=CONTROLLER,SECOND": {"SECOND", "PLAINTEXT", "", 1, "", 1, true},
	} {
		b, _ := mustLoad(t, given(onlyController+"node.id=2 "+threeVoters+" "+pairs))
		expect(t, pairs, b.Listeners[0], want)
	}
}

func TestSeedsAreSortedAndDistinctWhereverTheyComeFrom(t *testing.T) {
	for name, c := range map[string]struct {
		src  Sources
		want []string
	}{
		"voters":            {given("node.id=1 " + threeVoters), []string{"a:9093", "b:9093", "c:9093"}},
		"bootstrap servers": {given("controller.quorum.bootstrap.servers=b:1,::1:2,a:01"), []string{"[::1]:2", "a:1", "b:1"}},
		"both":              {given("node.id=1 controller.quorum.voters=1@a:1 controller.quorum.bootstrap.servers=b:1"), []string{"a:1"}},
		"--join":            {Sources{Join: []string{"b:1, a:1", "b:1", ":2"}}, []string{"a:1", "b:1", "localhost:2"}},
	} {
		b, _ := mustLoad(t, c.src)
		expect(t, name, b.Quorum.Seeds, c.want)
		expect(t, name+" joined", b.Quorum.Joined, c.src.Join != nil)
	}
}

func TestSettingsThatCannotFormAClusterAreRefused(t *testing.T) {
	const voters, seeded = "node.id=1 controller.quorum.voters=", "controller.quorum.bootstrap.servers=a:1 "
	for pairs, words := range map[string]string{
		"process.roles=":         "is empty",
		"process.roles=observer": "list of broker, controller",
		voters + "a:1":           "want id@host:port",
		voters + "-1@a:1":        "want id@host:port",
		voters + "1@a":           "want host:port",
		voters + "1@0.0.0.0:1":   "no node can dial",
		voters + "1@a:1,1@b:1":   "node 1 is listed twice",
		voters + "1@a:1,2@a:1":   "the same address",
		voters + "2@a:1":         "lacks this controller, whose node.id (--set) is 1",
		threeVoters:              "set node.id",

		"controller.quorum.bootstrap.servers=CONTROLLER://a:1": "drop the NAME://",
		"controller.listener.names=CONTROLLER":                 `"CONTROLLER" is not in listeners (default)`,

		onlyBroker:                              "needs a controller",
		onlyBroker + "node.id=3 " + threeVoters: "the node is only a broker",

		onlyBroker + seeded + "controller.quorum.auto.join.enable=true":            "only a controller can vote",
		onlyBroker + seeded + "listeners=PLAINTEXT://:1,CONTROLLER://:2":           `"CONTROLLER" is for controllers`,
		onlyBroker + seeded + "listener.security.protocol.map=PLAINTEXT:PLAINTEXT": `"CONTROLLER" has no protocol`,

		"process.roles=controller":                               `"PLAINTEXT" is for clients`,
		onlyController + "listeners=":                            "is empty",
		onlyController + "inter.broker.listener.name=CONTROLLER": "that is not in controller.listener.names",
	} {
		expectFault(t, given(pairs), words)
	}
	expectFault(t, Sources{Join: []string{"9092"}}, `--join: "9092" is not allowed: want host:port`)
	expectFault(t, Sources{Join: []string{""}}, "--join is empty")
	expectFault(t, Sources{Join: []string{"a:0"}}, "the port that the other node listens on")
	expectFault(t, Sources{Join: []string{"a:1"}, Set: strings.Fields(seeded)}, "--join is given too")
}

func TestBrokersMeetOnPlaintextOrElseTheFirstListenerForClients(t *testing.T) {
	const protocols = "listener.security.protocol.map=A:PLAINTEXT,C:PLAINTEXT,PLAINTEXT:PLAINTEXT "
	for pairs, want := range map[string]string{
		"listeners=A://:1,PLAINTEXT://:2":                              "PLAINTEXT",
		"listeners=A://:1,PLAINTEXT://:2 inter.broker.listener.name=a": "A",
		"listeners=C://:1,A://:2 controller.listener.names=C":          "A",
	} {
		b, _ := mustLoad(t, given(protocols+pairs))
		expect(t, pairs, b.InterBrokerListener, want)
	}
}

func TestADefaultNeverLeavesASessionTooFewHeartbeats(t *testing.T) {
	const ms = time.Millisecond
	for pairs, want := range map[string][2]time.Duration{
		"broker.heartbeat.interval.ms=100":                                 {100 * ms, 3000 * ms},
		"broker.heartbeat.interval.ms=5000":                                {5000 * ms, 20000 * ms},
		"broker.session.timeout.ms=400":                                    {100 * ms, 400 * ms},
		"broker.heartbeat.interval.ms=2000 broker.session.timeout.ms=4000": {2000 * ms, 4000 * ms},
	} {
		b, notices := mustLoad(t, given(pairs))
		expect(t, pairs, [2]time.Duration{b.Quorum.HeartbeatInterval, b.Quorum.SessionTimeout}, want)
		expect(t, "notices", notices, nil)
	}
	_, notices := mustLoad(t, given("broker.heartbeat.interval.ms=2000 broker.session.timeout.ms=3000"))
	expectWords(t, lines(notices, slog.LevelWarn), "would fence a healthy broker")
}

func TestJoiningAnotherMachineFromLoopbackEarnsAWarning(t *testing.T) {
	_, notices := mustLoad(t, Sources{Join: []string{"far:9092"}})
	expectWords(t, lines(notices, slog.LevelWarn), "cannot reach PLAINTEXT at localhost")
	for _, src := range []Sources{{Join: []string{"localhost:9092"}}, {Join: []string{"far:9092"}, Listen: "near:9092"}} {
		_, notices = mustLoad(t, src)
		expect(t, "notices", notices, nil)
	}
}

func TestAnIDFromTheClusterIsDescribed(t *testing.T) {
	describedID := func(b *Broker) string {
		entries := b.Live(Dynamic{}).DescribeBroker()
		return *entries[slices.IndexFunc(entries, func(e Entry) bool { return e.Name == "node.id" })].Value
	}
	before := withSet(t)
	after := before.WithNodeID(3)
	expect(t, "the copy", []any{after.NodeID, describedID(after)}, []any{ids.NodeID(3), "3"})
	expect(t, "the original", []any{before.NodeID, describedID(before)}, []any{ids.NodeID(1), "1"})
}
