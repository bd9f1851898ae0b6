//go:build interop

package interop

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/kafka"
)

// A console runs Kafka's tools in one JVM, over TLS and SASL.
type console struct {
	*securedCluster
	jvm *dialogue
}

func (s *securedCluster) testTools(t *testing.T) {
	t.Parallel()
	c := console{s, startDialogue(t, kafka.Class(bounded(t), bin+"/java-client", "Tools"))}
	t.Run("AclCommand grants, denies and revokes", c.testACLs)
	t.Run("ConfigCommand adds, changes and deletes a user", c.testUsers)
	t.Run("ConfigCommand sets and lifts quotas", c.testQuotas)
	t.Run("neither obeys an ordinary user", c.testOrdinaryUser)
}

// as runs a tool as a user of PLAIN, and returns its exit status and all that it printed.
func (c console) as(t *testing.T, user, command string) (status, out string) {
	t.Helper()
	config := c.path(user + ".properties")
	settings := fmt.Appendf(nil, `security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
sasl.mechanism=PLAIN
sasl.jaas.config=%splain.PlainLoginModule required username=%q password=%q;
`, c.path("authority.pem"), javaSecurity, user, password)
	if err := os.WriteFile(config, settings, 0o600); err != nil {
		t.Fatal(err)
	}
	answer := c.jvm.ask(t, command+" --bootstrap-server "+c.address(lastingLogins)+" --command-config "+config)
	status, encoded, _ := strings.Cut(answer, ":")
	printed, err := hex.DecodeString(encoded)
	if err != nil {
		t.Fatalf("%s gave %.200q: %v", command, answer, err)
	}
	return status, string(printed)
}

// run has the super user run a tool, which must succeed.
func (c console) run(t *testing.T, command string) string {
	t.Helper()
	status, out := c.as(t, superUser, command)
	if status != "0" {
		t.Fatalf("%s exited with %s:\n%.4000s", command, status, out)
	}
	return out
}

// change is run for a command whose effect is to have reached every node.
func (c console) change(t *testing.T, command string) {
	t.Helper()
	c.run(t, command)
	c.newTopic(t, "after-a-change")
}

func (c console) testACLs(t *testing.T) {
	// The user has no rights to topics and groups that begin with "granted".
	newLogin := func() login {
		l := c.login(t, byPlain)
		l.topic = c.newTopic(t, "granted")
		return l
	}
	l := newLogin()
	principal := "User:" + l.user
	c.requireFails(t, franzVisit, l, "TOPIC_AUTHORIZATION_FAILED")

	grant := " --allow-principal " + principal + " --producer --consumer --topic granted --group granted --resource-pattern-type prefixed"
	c.change(t, "AclCommand --add"+grant)
	c.requireVisits(t, franzVisit, l)

	l = newLogin()
	c.change(t, "AclCommand --add --deny-principal "+principal+" --deny-host 127.0.0.1 --operation Write --topic "+l.topic)
	c.requireFails(t, franzVisit, l, "TOPIC_AUTHORIZATION_FAILED")
	requireMatches(t, c.run(t, "AclCommand --list --resource-pattern-type match --topic "+l.topic),
		`resourceType=TOPIC, name=granted, patternType=PREFIXED`, `resourceType=TOPIC, name=`+l.topic+`, patternType=LITERAL`,
		`principal=`+principal+`, host=\*, operation=WRITE, permissionType=ALLOW`,
		`principal=`+principal+`, host=127.0.0.1, operation=WRITE, permissionType=DENY`)

	c.change(t, "AclCommand --remove --force --topic "+l.topic)
	c.requireVisits(t, franzVisit, l)

	c.change(t, "AclCommand --remove --force"+grant)
	c.requireFails(t, franzVisit, newLogin(), "TOPIC_AUTHORIZATION_FAILED")
	if out := c.run(t, "AclCommand --list"); strings.Contains(out, "granted") || !strings.Contains(out, principal) {
		t.Errorf("the list is to have lost the revoked ACLs and no others:\n%s", out)
	}
}

func (c console) testUsers(t *testing.T) {
	const user, alter = "newcomer", "ConfigCommand --alter --user newcomer "
	loginWith := func(mechanism, password string) login {
		l := c.login(t, mechanism)
		l.user, l.password, l.topic = user, password, c.newTopic(t, user)
		return l
	}
	const refused = "SASL_AUTHENTICATION_FAILED"
	c.run(t, "AclCommand --add --allow-principal User:newcomer --producer --consumer --topic newcomer --group newcomer --resource-pattern-type prefixed")
	c.requireFails(t, franzVisit, loginWith(bySCRAM256, "first"), refused)

	// One request may not name a user twice.
	c.change(t, alter+"--add-config SCRAM-SHA-256=[iterations=8192,password=first]")
	c.change(t, alter+"--add-config SCRAM-SHA-512=[password=second]")
	requireMatches(t, c.run(t, "ConfigCommand --describe --user "+user),
		`^SCRAM credential configs for user-principal 'newcomer' are `, `SCRAM-SHA-256=iterations=8192`, `SCRAM-SHA-512=iterations=4096`)
	c.requireVisits(t, franzVisit, loginWith(bySCRAM256, "first"))
	c.requireVisits(t, franzVisit, loginWith(bySCRAM512, "second"))

	c.change(t, alter+"--add-config SCRAM-SHA-256=[password=third]")
	c.requireFails(t, franzVisit, loginWith(bySCRAM256, "first"), refused)
	c.requireVisits(t, franzVisit, loginWith(bySCRAM256, "third"))

	c.change(t, alter+"--delete-config SCRAM-SHA-256")
	c.requireFails(t, franzVisit, loginWith(bySCRAM256, "third"), refused)
	requireMatches(t, c.run(t, "ConfigCommand --describe --entity-type users"),
		`'newcomer' are SCRAM-SHA-512=iterations=4096$`, `'`+users[bySCRAM256]+`' are SCRAM-SHA-256=iterations=4096$`)
}

func (c console) testQuotas(t *testing.T) {
	// The client id keeps the quotas from the user's other visits.
	l := c.login(t, byPlain)
	entity := " --user " + l.user + " --client greedy"
	if c.throttled(t, l, "greedy") {
		t.Fatal("a producer is throttled with no quota")
	}

	c.change(t, "ConfigCommand --alter --add-config producer_byte_rate=1024,consumer_byte_rate=2048"+entity)
	requireMatches(t, c.run(t, "ConfigCommand --describe"+entity),
		`^Quota configs for user-principal '`+l.user+`', client-id 'greedy' are `, `producer_byte_rate=1024.0`, `consumer_byte_rate=2048.0`)
	if !c.throttled(t, l, "greedy") {
		t.Error("a producer is not throttled beyond its quota")
	}
	if c.throttled(t, l, "modest") {
		t.Error("a producer is throttled by the quota of another client id")
	}

	c.change(t, "ConfigCommand --alter --delete-config producer_byte_rate,consumer_byte_rate"+entity)
	if out := c.run(t, "ConfigCommand --describe"+entity); strings.Contains(out, "byte_rate") {
		t.Errorf("the deleted quotas are still described:\n%s", out)
	}
	if c.throttled(t, l, "greedy") {
		t.Error("a producer is throttled by a deleted quota")
	}
}

// throttled reports whether a producer is told to pause after a record of 100 kB.
func (c console) throttled(t *testing.T, l login, clientID string) bool {
	t.Helper()
	var hook throttleHook
	client := franzLogIn(t, l, kgo.ClientID(clientID), kgo.WithHooks(&hook), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	if err := client.ProduceSync(bounded(t), kgo.SliceRecord(bytes.Repeat([]byte{'x'}, 100_000))).FirstErr(); err != nil {
		t.Fatalf("produce as %s: %v", clientID, err)
	}
	return hook.called.Load()
}

type throttleHook struct{ called atomic.Bool }

func (h *throttleHook) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) {
	h.called.Store(true)
}

func (c console) testOrdinaryUser(t *testing.T) {
	user := users[byPlain]
	for _, command := range []string{
		"AclCommand --add --operation All --cluster --allow-principal User:" + user,
		"AclCommand --list",
		"ConfigCommand --alter --add-config SCRAM-SHA-512=[password=mine] --user " + superUser,
		"ConfigCommand --alter --add-config producer_byte_rate=1 --user " + superUser,
	} {
		if status, out := c.as(t, user, command); status == "0" || !strings.Contains(out, "ClusterAuthorizationException") {
			t.Errorf("%s exited with %s, want it refused:\n%.2000s", command, status, out)
		}
	}
}
