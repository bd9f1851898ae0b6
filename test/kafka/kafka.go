// Package kafka runs Apache Kafka and its command-line tools from the released
// Maven artifacts, as the reference that Odradek is tested and measured against.
//
// It needs a JDK, 17 or later, and Maven for the first use, which fills a
// directory in the user's cache. Its functions are safe for concurrent use,
// across processes too.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/odradek-mq/odradek/test/process"
)

// Version is the release of Apache Kafka that this package runs.
const Version = "4.4.0"

// The flags of Kafka's own start script, without which a comparison is unfair.
const (
	defaultHeap = "-Xms1G -Xmx1G"
	serverFlags = "-server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 " +
		"-XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15 -Djava.awt.headless=true"
)

const toolsPackage = "org.apache.kafka.tools."

// toolFlags favour a quick start, since a tool never runs long enough to warm up.
// Starting the whole of Log4j would be over a third of its cost.
var toolFlags = "-Xmx512M -XX:TieredStopAtLevel=1 -XX:+UseSerialGC " +
	"-Dlog4j2.loggerContextFactory=org.apache.logging.log4j.simple.SimpleLoggerContextFactory " +
	"-Dlog4j2.simplelogLevel=" + cmp.Or(os.Getenv("LOG_LEVEL"), "WARN")

// Broker is a running Kafka node. After Stop or Kill, its Start method brings
// it back with the same ports and data.
type Broker = process.Broker

// Options describe a Kafka node, or each node of a cluster.
type Options struct {
	// Dir holds the settings, output and data. The caller removes it.
	Dir string
	// Settings are broker properties, beyond those that make the nodes work.
	Settings map[string]string
	// Heap is the JVM's heap flags. The default is Kafka's, "-Xms1G -Xmx1G".
	Heap string
}

// Start runs a node on free loopback ports and waits until it serves clients.
func Start(ctx context.Context, opts Options) (*Broker, error) {
	broker, err := process.New(Program(opts.Heap), opts.Dir, opts.Settings)
	if err != nil {
		return nil, err
	}
	if err := broker.Start(ctx); err != nil {
		return nil, err
	}
	return broker, nil
}

// StartCluster runs nodes 1 to n on free loopback ports and waits until each lists them all.
func StartCluster(ctx context.Context, nodes int, opts Options, layout ...process.Option) (*process.Cluster, error) {
	cluster, err := process.NewCluster(Program(opts.Heap), opts.Dir, nodes, opts.Settings, layout...)
	if err != nil {
		return nil, err
	}
	if err := cluster.Start(ctx); err != nil {
		return nil, err
	}
	return cluster, nil
}

// Choose returns the Program that a suite's -broker flag names: Kafka with the given heap,
// or Odradek, which it builds in dir.
func Choose(ctx context.Context, broker, heap, dir string) (process.Program, error) {
	switch broker {
	case "kafka":
		return Program(heap), nil
	case "odradek":
		binary, err := process.BuildOdradek(ctx, dir)
		return process.Odradek(binary), err
	}
	return nil, fmt.Errorf("-broker is %q; it must be odradek or kafka", broker)
}

// Program serves a node with Kafka, first formatting its directory if that is
// new. heap is as in Options.
func Program(heap string) process.Program {
	return func(ctx context.Context, config, data string) (*exec.Cmd, error) {
		if _, err := os.Stat(filepath.Join(data, "meta.properties")); err != nil {
			if err := format(ctx, config); err != nil {
				return nil, fmt.Errorf("format %s for Kafka: %w", data, err)
			}
		}
		allowed, err := allowKeySets(config)
		if err != nil {
			return nil, err
		}
		// The broker outlives the context that bounds its start.
		return jvm(context.WithoutCancel(ctx), cmp.Or(heap, defaultHeap)+" "+serverFlags+" "+allowed, "", "kafka.Kafka", config), nil
	}
}

var keySetSetting = regexp.MustCompile(`(?m)sasl\.oauthbearer\.jwks\.endpoint\.url=(.+)$`)

// allowKeySets returns the JVM flag without which Kafka refuses to fetch the
// OAuth keys that a server.properties names.
func allowKeySets(config string) (string, error) {
	settings, err := os.ReadFile(config)
	if err != nil {
		return "", err
	}
	var urls []string
	for _, match := range keySetSetting.FindAllSubmatch(settings, -1) {
		urls = append(urls, string(match[1]))
	}
	return "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + strings.Join(urls, ","), nil
}

// Tool returns the command that runs a class on Kafka's class path. A bare name
// such as "TopicCommand" is one of Kafka's tools. If Kafka cannot be installed,
// running the command says why.
func Tool(ctx context.Context, class string, args ...string) *exec.Cmd {
	if !strings.Contains(class, ".") {
		class = toolsPackage + class
	}
	return jvm(ctx, toolFlags, "", class, args...)
}

// PerformanceTool is Tool for one whose speed is the point. It has the flags of Kafka's scripts.
func PerformanceTool(ctx context.Context, name string, args ...string) *exec.Cmd {
	return jvm(ctx, "-Xmx512M "+serverFlags, "", toolsPackage+name, args...)
}

// Class is Tool for a class of the caller's own, compiled into dir.
func Class(ctx context.Context, dir, class string, args ...string) *exec.Cmd {
	return jvm(ctx, toolFlags, dir, class, args...)
}

func jvm(ctx context.Context, flags, classDir, class string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Java())
	classpath, err := Classpath()
	if err != nil {
		cmd.Err = err
		return cmd
	}
	if classDir != "" {
		classpath += string(os.PathListSeparator) + classDir
	}
	cmd.Args = append(cmd.Args, strings.Fields(flags)...)
	cmd.Args = append(cmd.Args, "--enable-native-access=ALL-UNNAMED", "-cp", classpath, class)
	cmd.Args = append(cmd.Args, args...)
	return cmd
}
