package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheTableIsConsistent(t *testing.T) {
	for _, table := range [][]key{topicKeys, groupKeys, slices.Concat(brokerKeys[:]...)} {
		seen := map[string]bool{}
		for _, k := range table {
			if seen[k.name] {
				t.Errorf("%s is listed twice", k.name)
			}
			seen[k.name] = true
			if value, ok := k.normalise(k.def); k.def != null && (!ok || value != k.def) {
				t.Errorf("%s: the default %q is not allowed, or not in normal form", k.name, k.def)
			}
			if k.description() == "" || k.support != honoured && k.support.reason() == "" {
				t.Errorf("%s is not described", k.name)
			}
		}
	}
	if !slices.IsSortedFunc(topicKeys, func(a, b key) int { return strings.Compare(a.name, b.name) }) {
		t.Error("topicKeys is not in order of name")
	}
}

// Live.inherit falls back on the topic setting's own default, so the two must agree.
func TestTopicSettingsAgreeWithWhatTheyInherit(t *testing.T) {
	for _, row := range inherited {
		topic, last := topicKey(row.topic), brokerKey(row.broker[len(row.broker)-1])
		expect(t, row.topic+" default", topic.def, inTopicUnits(last.name, last.def))
		for _, name := range row.broker {
			expect(t, name+" support", find(topicDefaultKeys, name).support, topic.support)
		}
	}
}

var update = flag.Bool("update", false, "rewrite the reference page")

func TestTheReferencePageIsCurrent(t *testing.T) {
	const path = "../../docs/settings-reference.md"
	want := referencePage()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (read error: %v): run go test ./internal/config -update", path, err)
	}
}

func referencePage() string {
	var page strings.Builder
	page.WriteString(`# Settings reference

Generated from the table in internal/config by ` + "`go test ./internal/config -update`" + `.
[Settings](settings.md) says how to give them. In "Values", ` + "`1..`" + ` means 1 or more.
"Alter" says where a broker setting can change while the broker runs.
`)
	table := func(title, last string, keys []key, lastCell func(*key) string) {
		fmt.Fprintf(&page, "\n## %s\n\n| Name | Values | Default | %s | Meaning |\n|---|---|---|---|---|\n", title, last)
		for _, k := range keys {
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", k.name, valuesCell(&k), defaultCell(&k), lastCell(&k), k.description())
		}
	}
	table("Topics", "Inherits from", topicKeys, func(k *key) string { return code(parents(k.name)...) })
	table("One group", "Inherits from", groupKeys, func(k *key) string { return code(groupParents(k.name)...) })
	table("The node", "Alter", nodeKeys, alterCell)
	table("Disks", "Alter", diskKeys, alterCell)
	table("The cluster", "Alter", clusterKeys, alterCell)
	table("Groups and offsets", "Alter", coordinatorKeys, alterCell)
	table("Transactions", "Alter", transactionKeys, alterCell)
	table("Defaults for topics", "Alter", topicDefaultKeys, alterCell)
	table("Logging in, and secrets", "Alter", gateKeys, alterCell)
	table("TLS", "Alter", tlsKeys, alterCell)
	table("SASL", "Alter", saslKeys, alterCell)
	table("Authorization", "Alter", aclKeys, alterCell)
	table("Quotas and connections", "Alter", quotaKeys, alterCell)
	table("Refused", "Alter", refusedKeys, alterCell)

	page.WriteString("\n## Accepted without effect\n")
	for i, k := range idleKeys {
		if i == 0 || idleKeys[i-1].support != k.support {
			fmt.Fprintf(&page, "\n%s\n\n| Name | Values | Default | Alter |\n|---|---|---|---|\n",
				strings.Replace(k.description(), "it tunes", "each tunes", 1))
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", k.name, valuesCell(&k), defaultCell(&k), alterCell(&k))
	}
	return page.String()
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func valuesCell(k *key) string {
	cell := strings.ToLower(k.typ.String())
	if k.allowed != "" {
		cell += ": " + code(strings.Split(k.allowed, "|")...)
	}
	return cell
}

func defaultCell(k *key) string {
	if k.def == null || k.def == "" {
		return ""
	}
	return code(k.def)
}

func alterCell(k *key) string {
	switch {
	case k.support.refused():
		return ""
	case k.is(perListener):
		return "listener"
	case k.is(perBroker):
		return "broker"
	case k.name == "min.insync.replicas":
		return "cluster"
	case k.is(dynamic):
		return "broker, cluster"
	}
	return ""
}
