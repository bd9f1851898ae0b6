package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func mustLoad(t *testing.T, src Sources) (*Broker, []Notice) {
	t.Helper()
	b, notices, err := Load(src)
	if err != nil {
		t.Fatalf("Load: %v", err)
	}
	return b, notices
}

func withSet(t *testing.T, pairs ...string) *Broker {
	t.Helper()
	b, _ := mustLoad(t, Sources{Set: pairs})
	return b
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not say %q", text, word)
		}
	}
}

// expectFault asserts that src has exactly one fault, and that it has these words.
func expectFault(t *testing.T, src Sources, words ...string) {
	t.Helper()
	_, _, err := Load(src)
	if err == nil || strings.Contains(err.Error(), "\n") {
		t.Errorf("Load(%+v) = %v, want one fault", src, err)
		return
	}
	expectWords(t, err.Error(), words...)
}

func lines(notices []Notice, atLeast slog.Level) string {
	var text strings.Builder
	for _, n := range notices {
		if n.Level >= atLeast {
			fmt.Fprintf(&text, "%s (%s): %s\n", n.Key, n.Source, n.Message)
		}
	}
	return text.String()
}

func TestNoSettingsGiveALoopbackNode(t *testing.T) {
	b, notices := mustLoad(t, Sources{})
	expect(t, "notices", notices, nil)
	expect(t, "settings", b, &Broker{
		HTTP:           HTTP{Listen: "127.0.0.1:9680", MetricsLimit: 10_000},
		Quotas:         Quotas{Window: QuotaWindow{11, time.Second}, ControllerWindow: QuotaWindow{11, time.Second}},
		NodeID:         1,
		Roles:          Roles{Broker: true, Controller: true},
		LogDirs:        []string{"./odradek-data"},
		MetadataLogDir: "./odradek-data",
		Disks:          Disks{IOTimeout: 20 * time.Second, ReserveBytes: 32 << 20, MoveThreads: 1},
		Listeners:      []Listener{{"PLAINTEXT", "PLAINTEXT", "localhost", 9092, "localhost", 9092, false}},

		InterBrokerListener: "PLAINTEXT",
		Quorum: Quorum{
			ElectionTimeout: time.Second, HeartbeatInterval: 250 * time.Millisecond, SessionTimeout: 3 * time.Second, ControlledShutdown: true,
		},
		Replication: Replication{
			LagTimeMax: 30 * time.Second, FetchWait: 500 * time.Millisecond, FetchBackoff: time.Second, SocketTimeout: 30 * time.Second,
			FetchMaxBytes: 1 << 20, FetchResponseMaxBytes: 10 << 20, AutoLeaderRebalance: true, RebalanceInterval: 5 * time.Minute,
		},

		SocketRequestMaxBytes:    100 << 20,
		SocketSendBufferBytes:    -1,
		SocketReceiveBufferBytes: -1,
		QueuedMaxRequestBytes:    -1,
		ConnectionsMaxIdle:       10 * time.Minute,
		FetchMaxBytes:            55 << 20,
		FetchSessionSlots:        1000,
		MaxRequestPartitionLimit: 2000,

		Groups: b.Groups, // which has a test of its own

		AutoCreateTopics: true,
		DeleteTopics:     true,

		ProducerIDExpirationCheckInterval: 10 * time.Minute,
		RetentionCheckInterval:            5 * time.Minute,
		InitialTaskDelay:                  30 * time.Second,
		RecoveryThreadsPerDir:             16,

		Transactions: Transactions{
			TopicPartitions: 50, TopicReplicationFactor: 3, TopicSegmentBytes: 100 << 20,
			MaxTimeout: 15 * time.Minute, AbortInterval: 10 * time.Second,
			IDExpiration: 7 * 24 * time.Hour, ExpiryInterval: time.Hour, Patience: 100 * time.Millisecond,
		},
		static: map[string]string{},
	})
}

func TestKafkasOwnFileLoadsWithoutWarnings(t *testing.T) {
	b, notices := mustLoad(t, Sources{File: "testdata/server.properties"})
	expect(t, "warnings", lines(notices, slog.LevelWarn), "")
	expectWords(t, lines(notices, slog.LevelInfo), "num.io.threads (testdata/server.properties:11): setting has no effect")
	expect(t, "directories", b.LogDirs, []string{"/tmp/kraft-combined-logs"})
	expect(t, "listeners", b.Listeners, []Listener{
		{"PLAINTEXT", "PLAINTEXT", "", 9092, "localhost", 9092, false},
		{"CONTROLLER", "PLAINTEXT", "", 9093, "localhost", 9093, true},
	})
}

func TestComposeVariablesLoadWithoutWarningsUnderKubernetes(t *testing.T) {
	text, err := os.ReadFile("testdata/compose.env")
	if err != nil {
		t.Fatal(err)
	}
	b, notices := mustLoad(t, Sources{Env: append(strings.Split(string(text), "\n"),
		"KAFKA_HEAP_OPTS=-Xmx1G", "KAFKA_JMX_PORT=9101", "KAFKA_LOG4J_ROOT_LOGLEVEL=WARN", "PATH=/bin",
		"KAFKA_PORT=tcp://10.0.0.1:9092", "KAFKA_SERVICE_HOST=10.0.0.1", "KAFKA_SERVICE_PORT=9092",
		"KAFKA_SERVICE_PORT_CLIENT=9092", "KAFKA_PORT_9092_TCP_ADDR=10.0.0.1", "KAFKA_UI_PORT=tcp://10.0.0.2:80",
	)})
	expect(t, "warnings", lines(notices, slog.LevelWarn), "")
	expectWords(t, lines(notices, slog.LevelInfo), "(KAFKA_HEAP_OPTS): setting has no effect")
	expect(t, "cluster id", b.ClusterID, "4L6g3nShT-eMCtK--X86sw")
	expect(t, "listeners", b.Listeners, []Listener{
		{"CONTROLLER", "PLAINTEXT", "", 29093, "broker", 29093, true},
		{"PLAINTEXT_HOST", "PLAINTEXT", "", 9092, "localhost", 9092, false},
		{"PLAINTEXT", "PLAINTEXT", "", 19092, "broker", 19092, false},
	})
}

func TestVariableNamesMapAsInTheOfficialImage(t *testing.T) {
	b, _ := mustLoad(t, Sources{Env: []string{"KAFKA_A_B__C___D=1", "KAFKA_CLUSTER_ID=my cluster", "CLUSTER_ID=weaker"}})
	expect(t, "settings", b.static, map[string]string{"a.b_c-d": "1", "cluster.id": "my cluster"})
}

func TestStrongerSourcesWin(t *testing.T) {
	b, _ := mustLoad(t, Sources{
		File:    writeFile(t, "broker.rack=file\nnode.id=not used\nnum.partitions=2\nlog.dirs=a\nmetadata.log.dir=m\n"),
		Env:     []string{"KAFKA_NODE_ID=7", "KAFKA_NUM_PARTITIONS=3"},
		Set:     []string{"num.partitions=5", "num.partitions=4", "log.dirs=b"},
		DataDir: "c,d",
	})
	expect(t, "rack", b.Rack, "file")
	expect(t, "node", b.NodeID, 7)
	expect(t, "partitions", b.Live(Dynamic{}).NumPartitions, 4)
	expect(t, "directories", append(b.LogDirs, b.MetadataLogDir), []string{"c,d", "c,d"})
}

func TestBrokerIDIsAnotherNameForNodeID(t *testing.T) {
	expect(t, "node", withSet(t, "broker.id=5").NodeID, 5)
	expectFault(t, Sources{Set: []string{"broker.id=5", "node.id=6"}}, "broker.id", "differs from node.id")
}

func TestFilesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":            "log.dirs=/a,/b\ndelete.topic.enable=false\n",
		"no final newline": "log.dirs=/a,/b\ndelete.topic.enable=false",
		"BOM":              "\ufefflog.dirs=/a,/b\ndelete.topic.enable=false\n",
		"colons":           "log.dirs: /a,/b\ndelete.topic.enable:false\n",
		"spaces":           "  log.dirs = /a , /b \t\n\n\tdelete.topic.enable false\u00a0\n",
		"capitals":         "log.dirs=/a,/b\ndelete.topic.enable=FALSE\n",
		"continued":        "log.dirs=/a,\\\n    /b\ndelete.topic.enable=false\\",
		"continued CRLF":   "log.dirs=/a,\\\r\n    /b\r\ndelete.topic.enable=false\r\n",
		"CR":               "log.dirs=/a,/b\rdelete.topic.enable=false\r",
		"comments":         "# caf\xe9 \\\nlog.dirs=/a,/b\n  ! x=y\ndelete.topic.enable=false\n",
		"escapes":          "log\\.dirs=\\u002fa,\\/b\ndelete.topic.enable=false\n",
	} {
		b, notices := mustLoad(t, Sources{File: writeFile(t, text)})
		expect(t, name, []any{b.LogDirs, b.DeleteTopics, len(notices)}, []any{[]string{"/a", "/b"}, false, 0})
	}
}

func TestUnreadableFilesNameTheCause(t *testing.T) {
	for text, words := range map[string]string{
		"\xff\xfen\x00=\x001\x00":           "UTF-16",
		"\nlog.dirs=/caf\xe9":               "server.properties:2: the line is not UTF-8",
		`log.dirs=C:\users`:                 `\\ for a backslash`,
		"=1":                                "want key=value",
		strings.Repeat("#", maxFileBytes+1): "too many",
	} {
		expectFault(t, Sources{File: writeFile(t, text)}, words)
	}
	expectFault(t, Sources{File: "missing.properties"}, "missing.properties")
}

func TestABadValueNamesItsKeyItsSourceAndWhatIsAllowed(t *testing.T) {
	expectFault(t, Sources{File: writeFile(t, "# x\n\nnum.partitions=0")},
		"num.partitions", "server.properties:3", `"0"`, "from 1 to 2147483647")
	expectFault(t, Sources{Env: []string{"KAFKA_DELETE_TOPIC_ENABLE=yes"}},
		"delete.topic.enable", "KAFKA_DELETE_TOPIC_ENABLE", "true or false")
	for pair, words := range map[string]string{
		"log.durability=fast":                 `(--set): "fast" is not allowed: want one of auto, sync, buffered`,
		"log.segment.bytes=1GB":               "from 1048576 to 2147483647",
		"log.segment.bytes=2147483648":        "from 1048576 to 2147483647",
		"compression.gzip.level=0":            "-1 or a whole number from 1 to 9",
		"log.cleaner.min.cleanable.ratio=NaN": "a number from 0 to 1",
		"log.cleanup.policy=delete,":          "list of compact, delete",
		"log.retention.minutes=0":             "log.retention.minutes (--set): 0 would delete",
		"log.dirs=":                           "at least one directory",
		"queued.max.request.bytes=1000":       "at least socket.request.max.bytes",
		"num.partitions=3 # three":            "a comment needs a line of its own",
		"num.partitions='3'":                  "the quotes are part of the value",
	} {
		expectFault(t, Sources{Set: []string{pair}}, words)
	}
}

func TestAllFaultsAreReportedTogether(t *testing.T) {
	_, _, err := Load(Sources{Set: []string{"node.id=x", "num.partitions=x", "listeners=x", "replica.selector.class=x"}})
	if err == nil || strings.Count(err.Error(), "\n") != 3 {
		t.Errorf("Load = %v, want four faults", err)
	}
}

func TestWhatCannotBeHonouredStopsTheStart(t *testing.T) {
	for _, pair := range []string{
		"authorizer.class.name=com.example.Authorizer",
		"create.topic.policy.class.name=com.example.Policy",
		"remote.log.storage.system.enable=true",
		"zookeeper.connect=zk:2181",
		"replica.selector.class=com.example.Selector",
	} {
		name, _, _ := strings.Cut(pair, "=")
		expectFault(t, Sources{Set: []string{pair}}, name+" (--set): cannot be honoured")
	}
}

func TestARefusedSettingMayBeLeftOff(t *testing.T) {
	_, notices := mustLoad(t, Sources{Set: []string{
		"authorizer.class.name=", "zookeeper.connect=", "max.connections=2147483647", "remote.log.storage.system.enable=FALSE",
	}})
	expect(t, "notices", notices, nil)
}

func TestDoubtfulSettingsEarnAWarning(t *testing.T) {
	for text, words := range map[string]string{
		"num.partition=3":       "unknown setting, ignored; did you mean num.partitions?",
		"NUM_PARTITIONS=3":      "did you mean num.partitions?",
		"retention.ms=5":        "whose default is log.retention.ms",
		"port=9092":             "unknown setting, ignored\n",
		"node.id=1\nnode.id=2":  "properties:2): setting repeated, replacing the value at",
		"[broker]":              "properties:1): the line is not a setting",
		"log.dirs=/data # fast": "a comment needs a line of its own",
		"log.dirs=${HOME}/data": "is not expanded",
		"log.dirs=a\nlog.dir=b": "setting ignored: log.dirs",
		"listener.name.a.socket.request.max.bytes=1":    "cannot be set for one listener",
		"advertised.listeners=PLAINTEXT://db.example:1": "only this machine can connect",
	} {
		_, notices := mustLoad(t, Sources{File: writeFile(t, text)})
		expectWords(t, lines(notices, slog.LevelWarn), words)
	}
}

func TestSecretsStayOutOfMessages(t *testing.T) {
	const secret = "S3cr3tKey"
	_, notices, err := Load(Sources{
		File: writeFile(t, strings.Join([]string{
			"ssl.key.password=" + secret,
			"ssl.key.password=" + secret + `\u12`,
			"ssl.key.pasword=" + secret,
			"ssl.keystore.key=-----BEGIN PRIVATE KEY-----",
			secret + "==",
			`  password="` + secret + `";`,
			`num.partitions=3\`,
			"ssl.keystore.password=" + secret,
		}, "\n")),
		Env: []string{"KAFKA_DELEGATION_TOKEN_SECRET_KEY=" + secret},
	})
	if err == nil {
		t.Fatal("Load found no fault")
	}
	if said := err.Error() + lines(notices, slog.LevelDebug); strings.Contains(said, secret) {
		t.Errorf("the secret is in:\n%s", said)
	}
}

func FuzzAnyFileLoadsOrIsRefused(f *testing.F) {
	f.Add("listeners=A://[::1]:0,\\\r\n B://:1\nlistener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT", "")
	f.Add("controller.quorum.voters=1@h:1\nlog.retention.hours=-5\nlistener.name.x.y.ssl.key.password=\\u0041", ":0")
	f.Add("process.roles=controller\nnode.id=2\ncontroller.quorum.voters=1@a:1,2@b:1\nlisteners=C://:1\ncontroller.listener.names=C", "b:2")
	f.Fuzz(func(t *testing.T, text, listen string) {
		b, _, err := Load(Sources{File: writeFile(t, text), Listen: listen})
		if err != nil {
			return
		}
		forClients := slices.ContainsFunc(b.Listeners, func(l Listener) bool { return !l.Controller })
		if forClients != b.Roles.Broker || len(b.Listeners) == 0 || len(b.LogDirs) == 0 || len(b.Live(Dynamic{}).DescribeBroker()) == 0 {
			t.Errorf("Load accepted settings that cannot start a node: %+v", b)
		}
	})
}
