package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"os/exec"
	"strings"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/test/kafka"
	"github.com/odradek-mq/odradek/test/process"
)

const (
	odradekName = "odradek"
	kafkaName   = "kafka"
	bareName    = "bare"
)

// A contender is a broker to measure. It holds all that differs between them.
type contender struct {
	name    string
	version string
	program process.Program
	// jit is set for a broker that gets faster as it runs.
	jit bool
	// buffered and synced are its settings for each durability on one node.
	buffered, synced map[string]string
	// suite has it choose traffic.Suite.
	suite map[string]string
}

// prepare builds or fetches a broker, so that no measurement includes that.
func prepare(ctx context.Context, name, binary, scratch string) (contender, error) {
	switch name {
	case kafkaName:
		return prepareKafka(ctx)
	case bareName:
		return prepareBare(ctx, scratch)
	default:
		return prepareOdradek(ctx, binary, scratch)
	}
}

func prepareKafka(ctx context.Context) (contender, error) {
	if _, err := kafka.Classpath(); err != nil {
		return contender{}, err
	}
	java, err := firstLine(ctx, kafka.Java(), "--version")
	return contender{
		name:    kafkaName,
		version: fmt.Sprintf("Apache Kafka %s on %s, with the JVM flags and 1 GiB heap of its start script", kafka.Version, java),
		program: kafka.Program(""),
		jit:     true,
		synced:  map[string]string{"log.flush.interval.messages": "1"},
		suite:   map[string]string{"ssl.cipher.suites": tls.CipherSuiteName(traffic.Suite)},
	}, err
}

func prepareBare(ctx context.Context, scratch string) (contender, error) {
	binary, err := process.Build(ctx, "bench/bare", scratch, "CGO_ENABLED=0")
	return contender{
		name:    bareName,
		program: func(_ context.Context, config, _ string) (*exec.Cmd, error) { return exec.Command(binary, config), nil },
	}, err
}

func prepareOdradek(ctx context.Context, binary, scratch string) (c contender, err error) {
	if binary == "" {
		// Without cgo, as it is released.
		if binary, err = process.BuildOdradek(ctx, scratch, "CGO_ENABLED=0"); err != nil {
			return c, err
		}
	}
	version, err := firstLine(ctx, binary, "version")
	return contender{
		name:     odradekName,
		version:  version,
		program:  process.Odradek(binary),
		buffered: map[string]string{"log.durability": "buffered"},
		synced:   map[string]string{"log.durability": "auto"},
	}, err
}

func (c contender) settings(s setup) map[string]string {
	settings := map[string]string{}
	switch {
	case s.replicated:
		settings["min.insync.replicas"] = fmt.Sprint(minISR)
	case s.synced:
		maps.Copy(settings, c.synced)
	default:
		maps.Copy(settings, c.buffered)
	}
	if s.grouped {
		maps.Copy(settings, groupSettings())
	}
	if s.secured {
		maps.Copy(settings, c.suite)
	}
	if s.unwatched {
		settings["http.listen"] = "off"
	}
	if !s.cold {
		// Kafka would keep a deleted topic's files for a minute, and so through the next rounds.
		settings["log.segment.delete.delay.ms"] = "250"
		settings["log.initial.task.delay.ms"] = "0"
	}
	return settings
}

// groupSettings take out the waits that would hide a coordinator's own speed.
func groupSettings() map[string]string {
	interval := fmt.Sprint(heartbeatInterval.Milliseconds())
	return map[string]string{
		"group.consumer.heartbeat.interval.ms":     interval,
		"group.consumer.min.heartbeat.interval.ms": interval,
		"group.consumer.assignment.interval.ms":    "0",
		"group.initial.rebalance.delay.ms":         "0",
	}
}

func firstLine(ctx context.Context, command string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, command, args...).Output()
	if err != nil {
		return "", fmt.Errorf("run %s: %w", command, err)
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line, nil
}
