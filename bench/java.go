package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/odradek-mq/odradek/bench/internal/traffic"
	"github.com/odradek-mq/odradek/test/kafka"
)

// Each round starts a JVM for the client, which takes more of the cores than either broker.
const (
	javaRecordBytes = 1024
	javaPartitions  = 12
	// javaWarmUpRecords come first among javaRecords, and the producer's own figures leave them out.
	javaRecords, javaWarmUpRecords = 400_000, 150_000
	javaRoundTrips                 = 5000
)

// What the tools print. They count a megabyte as 2^20 bytes, so records are read instead.
var (
	producerSummary = regexp.MustCompile(`steady state records sent, ([\d.]+) records/sec`)
	consumerSummary = regexp.MustCompile(`(?m), (\d+), [\d.]+, -?\d+, \d+, [\d.]+, ([\d.]+)$`) // records, and records a second once it has joined
	latencySummary  = regexp.MustCompile(`Avg latency: ([\d.]+) ms`)
)

// javaBulkRound writes and reads with Kafka's own tools, at the Java client's defaults.
func javaBulkRound(ctx context.Context, c *cluster, _ time.Duration) (sample, error) {
	const gigabytes, megabytesEach = javaRecords * javaRecordBytes / gigabyte, javaRecordBytes / 1e6
	topic, _, err := c.createTopic(ctx, javaPartitions)
	if err != nil {
		return nil, err
	}
	sent, writing, err := c.runTool(ctx, "ProducerPerformance", topic, javaRecords, producerSummary,
		"--record-size", fmt.Sprint(javaRecordBytes), "--warmup-records", fmt.Sprint(javaWarmUpRecords), "--throughput", "-1")
	if err != nil {
		return nil, err
	}
	got, reading, err := c.runTool(ctx, "ConsumerPerformance", topic, javaRecords, consumerSummary, "--group", c.newName())
	if err != nil {
		return nil, err
	}
	if got[0] != javaRecords {
		return nil, fmt.Errorf("ConsumerPerformance read %.0f of %d records", got[0], javaRecords)
	}
	return sample{
		writeRate: sent[0] * megabytesEach, writeCPU: writing.cpu.Seconds() / gigabytes,
		readRate: got[1] * megabytesEach, readCPU: reading.cpu.Seconds() / gigabytes,
	}, c.deleteTopic(ctx, topic)
}

// javaLatencyRound has Kafka's own tool send one record at a time, and wait to read it.
func javaLatencyRound(ctx context.Context, c *cluster, _ time.Duration) (sample, error) {
	topic, _, err := c.createTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	got, _, err := c.runTool(ctx, "EndToEndLatency", topic, javaRoundTrips, latencySummary,
		"--record-size", fmt.Sprint(javaRecordBytes), "--producer-acks", "all")
	if err != nil {
		return nil, err
	}
	return sample{meanDelay: got[0]}, c.deleteTopic(ctx, topic)
}

// runTool returns the numbers of a tool's summary. The topic must then hold exactly the records.
func (c *cluster) runTool(ctx context.Context, tool string, topic traffic.Topic, records int64, summary *regexp.Regexp, args ...string) ([]float64, cost, error) {
	var out []byte
	spent, err := c.measure(func() (err error) {
		args = append(args, "--bootstrap-server", c.first.Addr, "--topic", topic.Name, "--num-records", fmt.Sprint(records))
		out, err = kafka.PerformanceTool(ctx, tool, args...).CombinedOutput()
		return err
	})
	if err != nil {
		return nil, spent, fmt.Errorf("%s: %w\n%s", tool, err, out)
	}
	match := summary.FindSubmatch(out)
	if match == nil {
		return nil, spent, fmt.Errorf("%s printed no summary:\n%s", tool, out)
	}
	numbers := make([]float64, len(match)-1)
	for i, text := range match[1:] {
		if numbers[i], err = strconv.ParseFloat(string(text), 64); err != nil {
			return nil, spent, err
		}
	}
	return numbers, spent, c.verifyCount(topic, records)
}
