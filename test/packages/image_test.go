//go:build packages && linux

package packages

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/odradek-mq/odradek/internal/auth/certs/mint"
)

const roundTrip = `odradek topic create t; echo hello | odradek produce t; odradek consume t`

func TestWithNoVariablesTheImageServesItsPortAndKeepsItsDataOnItsVolume(t *testing.T) {
	c := newContainers(t, "broker")[0]
	must(t, os.Mkdir(c.root+"/var/lib/kafka/data/lost+found", 0o700))
	c.publish("9092", "9092")
	// An init container may well come first.
	creation := c.command("/opt/kafka/bin/kafka-topics.sh", "--bootstrap-server", "broker:9092", "--create", "--topic", "early")
	must(t, creation.Start())
	c.start()
	must(t, creation.Wait())
	wantIn(t, shell(t, roundTrip), "hello")
	must(t, c.Stop())

	// A new container has only the volume of the old.
	next := newContainers(t, "next")[0]
	shell(t, fmt.Sprintf("cp -R %s/var/lib/kafka/data %s/var/lib/kafka", c.root, next.root))
	next.start()
	next.awaitReady()
	wantIn(t, output(t, next.command("sh", "-ec", "kafka-topics.sh --bootstrap-server localhost:9092 --list; odradek consume t")), "early\nt\nhello\n")
	wantIn(t, output(t, next.command("kafka-cluster.sh", "cluster-id", "--bootstrap-server", "localhost:9092")), "Cluster ID: ")
}

// The variables and the script are as its KafkaContainer for Java has them, but for the log's level and an exec.
func TestTheImageStartsAsTestcontainersStartsIt(t *testing.T) {
	c := newContainers(t, "3f2a9c")[0]
	c.publish("32768", "9092")
	c.env = strings.Fields(`CLUSTER_ID=4L6g3nShT-eMCtK--X86sw KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=broker,controller
		KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093,CONTROLLER://0.0.0.0:9094
		KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
		KAFKA_INTER_BROKER_LISTENER_NAME=BROKER KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:9094
		KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1 KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS=1 KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0
		KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=1 KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1
		KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807 KAFKA_LOG4J_ROOT_LOGLEVEL=off`)
	c.write("/tmp/testcontainers_start.sh", "#!/bin/bash\nexport KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:32768,BROKER://3f2a9c:9093\nexec /etc/kafka/docker/run \n")
	c.start("sh", "-c", "exec /tmp/testcontainers_start.sh")
	c.awaitReady()
	wantIn(t, shell(t, "export ODRADEK_BOOTSTRAP_SERVER=localhost:32768; "+roundTrip+" --group g"), "hello")
	if lines := strings.Count(c.Log(), "\n"); lines != 1 {
		t.Errorf("a log that is off has %d lines", lines)
	}
}

func TestTheImageTakesAMountedFileAndSecretsByTheirFileNames(t *testing.T) {
	c, authority := newContainers(t, "broker")[0], mint.New("authority")
	c.publish("9093", "9093")
	id := authority.ClientConfig(authority.Issue("node", "localhost")).Certificates[0]
	store, err := pkcs12.Modern.Encode(id.PrivateKey, id.Leaf, nil, "pass word")
	must(t, err)
	c.write("/etc/kafka/secrets/node.p12", string(store))
	c.write("/etc/kafka/secrets/creds", "pass word\r\n")
	c.write("/ca.pem", string(authority.PEM()))
	c.write("/mnt/shared/config/server.properties", "\ufefflog.dir = /tmp/elsewhere\r\n#log.dirs=/unused\r\nnum.partitions=2\r\n")
	c.env = []string{"KAFKA_ADVERTISED_LISTENERS=SSL://localhost:9093", "KAFKA_SSL_KEYSTORE_CREDENTIALS=creds", "KAFKA_SSL_KEY_CREDENTIALS=creds"}

	refusal, _ := c.command("/etc/kafka/docker/run", "KAFKA_SSL_KEYSTORE_FILENAME=absent").CombinedOutput()
	wantIn(t, string(refusal), "KAFKA_SSL_KEYSTORE_FILENAME: cannot read /etc/kafka/secrets/absent")
	c.start("/etc/kafka/docker/run", "KAFKA_SSL_KEYSTORE_FILENAME=node.p12")
	c.awaitReady()
	wantIn(t, shell(t, "export ODRADEK_BOOTSTRAP_SERVER=localhost:9093 ODRADEK_TLS_CA="+c.root+"/ca.pem; "+roundTrip), "with 2 partitions", "hello")
	if wantIn(t, c.Log(), "data=/tmp/elsewhere"); strings.Contains(c.Log(), "setting=") {
		t.Error("a setting is not understood")
	}
}

// documents reads each of those in a YAML file.
func documents[T any](t *testing.T, name string) (all []T) {
	t.Helper()
	text, err := os.ReadFile(checkout + "/packaging/" + name)
	must(t, err)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document T
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, document)
	}
}

func TestTheComposeFileMakesAClusterThatOutlivesANode(t *testing.T) {
	services := documents[struct {
		Services map[string]struct {
			Environment map[string]string
			Ports       []string
			Healthcheck struct{ Test string }
		}
	}](t, "compose.yaml")[0].Services
	nodes := newContainers(t, slices.Sorted(maps.Keys(services))...)
	for _, c := range nodes {
		for name, value := range services[c.name].Environment {
			c.env = append(c.env, name+"="+value)
		}
		ports := strings.Split(services[c.name].Ports[0], ":")
		c.publish(ports[1], ports[2])
		if c.command("sh", "-c", services[c.name].Healthcheck.Test).Run() == nil {
			t.Error("a node that has not started is healthy")
		}
		c.start()
	}
	for _, c := range nodes {
		c.awaitReady()
		output(t, c.command("sh", "-c", services[c.name].Healthcheck.Test))
	}
	wantIn(t, shell(t, "odradek doctor; "+roundTrip), "node 3 at localhost:9094", "3 replicas")
	must(t, nodes[0].Stop())
	wantIn(t, output(t, nodes[1].command("odradek", "consume", "t", "-b", "kafka-3:19092")), "hello")
}

type probe struct {
	Get struct {
		Path string
		Port int
	} `yaml:"httpGet"`
}

func (p probe) passes(c *container) bool {
	resp, err := http.Get(fmt.Sprintf("http://%s:%d%s", c.host.IP, p.Get.Port, p.Get.Path))
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
}

func TestTheStatefulSetTakesIDsAndAddressesFromHostNamesAndGrows(t *testing.T) {
	type pod struct {
		Containers []struct {
			Command []string
			Env     []struct{ Name, Value string }
			Ready   probe `yaml:"readinessProbe"`
			Live    probe `yaml:"livenessProbe"`
		}
	}
	all := documents[struct {
		Spec struct{ Template struct{ Spec pod } }
	}](t, "kubernetes.yaml")
	spec := all[len(all)-1].Spec.Template.Spec.Containers[0]
	var hosts []string
	for i := range 4 {
		hosts = append(hosts, fmt.Sprintf("odradek-%d.odradek-nodes.default.svc.cluster.local odradek-%[1]d.odradek-nodes odradek-%[1]d", i))
	}
	pods := newContainers(t, hosts...)
	ready := spec.Ready.passes
	for _, some := range [][]*container{pods[:3], pods[3:]} {
		for _, c := range some {
			for _, variable := range spec.Env {
				c.env = append(c.env, variable.Name+"="+variable.Value)
			}
			if ready(c) {
				t.Error("a pod that has not started is ready")
			}
			if c.start(spec.Command...); c == pods[0] {
				if await(t, "life", func() bool { return spec.Live.passes(c) }); ready(c) {
					t.Error("a pod without its cluster is ready")
				}
			}
		}
		for _, c := range some {
			await(t, c.name, func() bool { return ready(c) })
		}
	}
	wantIn(t, output(t, pods[3].command("sh", "-ec", "odradek doctor; "+roundTrip)), "node 3 at odradek-3.odradek-nodes.default.svc.cluster.local:9092", "hello")

	// A pod whose volume is lost comes back under its id.
	pods[0].Kill()
	must(t, os.RemoveAll(pods[0].root+"/var/lib/kafka/data"))
	pods[0].start(spec.Command...)
	await(t, "the new pod", func() bool { return ready(pods[0]) })
	wantIn(t, output(t, pods[0].command("odradek", "consume", "t")), "hello")
}
