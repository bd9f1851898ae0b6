//go:build torture && linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/odradek-mq/odradek/test/history"
	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
	"github.com/odradek-mq/odradek/test/sandbox"
)

// compileJava also fetches the jars, if need be, which cannot be done from the sandbox.
func compileJava(ctx context.Context, dir string) error {
	javac := kafka.Tool(ctx, "com.sun.tools.javac.Main", "-proc:none", "-d", dir, "java/Load.java", "java/Teller.java", "java/Journal.java")
	if out, err := javac.CombinedOutput(); err != nil {
		return fmt.Errorf("compile the Java clients: %w\n%s", err, out)
	}
	return nil
}

// javaLoad is the JVM that runs java/Load.java.
type javaLoad struct {
	*journal
	cluster *cluster
	jvm     *process.Child
	input   io.Closer
	admin   *kgo.Client
}

func startJava(c *cluster) *javaLoad {
	admin, err := kgo.NewClient(kgo.SeedBrokers(c.seeds...), kgo.MetadataMinAge(pollInterval))
	c.must(err)
	c.t.Cleanup(admin.Close)
	settings := map[string]*string{}
	for key, value := range c.topicSettings() {
		settings[key] = &value
	}
	created, err := kadm.NewClient(admin).CreateTopics(c.t.Context(), partitions, replicas, settings, javaPlain, javaTransfers)
	c.must(errors.Join(err, created.Error()))

	file, err := os.Create(filepath.Join(c.dir, "java.journal"))
	c.must(err)
	c.t.Cleanup(func() { file.Close() })
	j := &javaLoad{journal: newJournal(file), cluster: c, admin: admin, jvm: process.NewChild("the JVM", filepath.Join(c.dir, "java.log"))}
	cmd := kafka.Class(context.Background(), filepath.Dir(sandbox.Binary()), "Load", file.Name(), strings.Join(c.seeds, ","),
		fmt.Sprint(partitions), fmt.Sprint(interval.Milliseconds()), fmt.Sprint(c.transactionTimeout.Milliseconds()), c.rack, fmt.Sprint(int64(c.seed)))
	j.input, err = cmd.StdinPipe()
	c.must(err)
	c.must(j.jvm.Spawn(cmd))
	c.t.Cleanup(j.jvm.Kill)
	return j
}

// follow brings the journal up to date. A client that has given up makes no more progress, so that ends the test.
func (j *javaLoad) follow() {
	j.cluster.must(j.catchUp())
	j.cluster.must(errors.Join(j.history.ClientErrors...))
	if !j.jvm.Running() {
		j.cluster.t.Fatalf("the JVM has exited; its output ends:\n%s", j.jvm.Output())
	}
}

// mark returns the key of the record that was sent last.
func (j *javaLoad) mark() int {
	j.follow()
	return j.sent
}

func (j *javaLoad) awaitProgress(since int, within time.Duration) {
	j.cluster.t.Helper()
	j.cluster.await("Java makes progress", within, func(context.Context) error {
		j.follow()
		return j.checkProgress(since)
	})
}

// finish stops the producers, and reads every replica once it and the consumer have caught up.
// If they never do, the history is what there is, and the checker may tell why.
func (j *javaLoad) finish() history.History {
	c := j.cluster
	c.t.Helper()
	c.must(j.input.Close())
	c.await("Java's producers have finished", patience, func(context.Context) error {
		if j.follow(); !j.finished {
			return fmt.Errorf("the teller's last setback: %s", j.setback)
		}
		return nil
	})
	err := c.poll(patience, func(ctx context.Context) error {
		j.follow()
		return j.readReplicas(ctx)
	})
	if err != nil {
		c.t.Errorf("after %v: %v", patience, err)
	}
	j.jvm.Kill()
	return j.history
}

// readReplicas fails if a replica or the consumer is behind, and records what it found even so.
func (j *javaLoad) readReplicas(ctx context.Context) error {
	m, err := j.cluster.nodes[0].Metadata(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, t := range m.Topics {
		for _, layout := range t.Partitions {
			p := j.partition(*t.Topic, layout.Partition)
			if p == nil {
				continue
			}
			p.Replicas = nil
			for _, id := range layout.Replicas {
				from := history.Source{Node: id, Requestor: j.admin.Broker(int(id))}
				replica, err := from.Read(ctx, *t.Topic, t.TopicID, layout.Partition, 0)
				if err == nil {
					p.Replicas = append(p.Replicas, replica)
					err = checkCaughtUp(*p, replica)
				}
				if err != nil {
					errs = append(errs, fmt.Errorf("read %s from node %d: %w", p.Name, id, err))
				}
			}
		}
	}
	return errors.Join(errs...)
}

func checkCaughtUp(p history.Partition, replica history.Replica) error {
	held, acknowledged, shown := last(replica.Entries), last(p.Acknowledged), last(p.Shown[0])
	if replica.Unstable > 0 || held.Offset < acknowledged.Offset || held != shown {
		return fmt.Errorf("it ends in %v with %d offsets unstable, the producer in %v and the consumer in %v", held, replica.Unstable, acknowledged, shown)
	}
	return nil
}
