package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/broker"
)

func serveCommand() *cobra.Command {
	var (
		cfg          broker.Config
		sets, topics []string
		dev          bool
		log          logFlags
		readyLine    string
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker until SIGTERM or SIGINT. With no settings it listens on
localhost:9092 and keeps its data in ./odradek-data.

Settings have Kafka's names. Their sources are, weakest first: --config,
KAFKA_* variables, --set, and the other flags.`,
		Example: `  odradek serve --topic orders:12
  odradek serve --dev --listen localhost:0
  odradek serve --data n2 --listen localhost:9093 --join localhost:9092
  odradek serve --config server.properties --set log.retention.hours=24`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				// Kafka's start script takes its settings this way.
				return fmt.Errorf("serve takes only flags; if %q is a settings file, pass --config %[1]s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cfg.Settings, err = parseSettings(sets); err != nil {
				return err
			}
			if cfg.Topics, err = parseTopics(topics); err != nil {
				return err
			}
			if dev && cfg.DataDir != "" {
				return errors.New("--dev deletes its data at exit, so it cannot be used with --data")
			}
			if dev && len(cfg.Join) > 0 {
				return errors.New("--dev deletes its data at exit, so it cannot be used with --join: the cluster would lose a voter for good")
			}
			if err := cfg.Check(); err != nil {
				return err
			}
			cfg.Environ = os.Environ()
			if cfg.Logger, cfg.LogLevel, err = log.logger(cmd); err != nil {
				return err
			}

			fitMemory(cfg.Logger, memlimit.FromCgroup)
			ctx, release := untilSignal(cmd.Context(), cfg.Logger)
			defer release()
			run := serve
			if dev {
				run = serveTemporarily
			}
			if err := run(ctx, cfg, readyLine); err != nil {
				return failure{error: log.lastWords(cfg.Logger, err)}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Var(one(&cfg.SettingsFile, anyText), "config", "read settings from `FILE`, such as Kafka's server.properties")
	flags.StringArrayVar(&sets, "set", nil, "change one setting, as `KEY=VALUE` (repeatable)")
	flags.Var(one(&cfg.DataDir, anyText), "data", "keep all data in `DIR`")
	flags.Var(one(&cfg.Listen, anyText), "listen", "listen for clients on `HOST:PORT`; port 0 takes a free one")
	flags.StringArrayVar(&cfg.Join, "join", nil, "be part of the cluster of the node at `HOST:PORT` (repeatable, or a list with commas)")
	flags.StringArrayVar(&topics, "topic", nil, "create a topic before serving, as `NAME[:PARTITIONS]` (repeatable)")
	flags.BoolVar(&dev, "dev", false, "do not wait for the disk, and delete all data at exit")
	log.add(cmd)
	flags.Var(one(&readyLine, anyText), "ready-line", "log `TEXT` once the node serves, whatever the level, for a program that waits for it")
	return cmd
}

func parseTopics(args []string) ([]broker.Topic, error) {
	topics := make([]broker.Topic, len(args))
	for i, arg := range args {
		name, count, hasCount := strings.Cut(arg, ":")
		topics[i].Name = name
		if hasCount {
			partitions, err := strconv.ParseInt(count, 10, 32)
			if err != nil || partitions < 1 {
				return nil, fmt.Errorf("--topic %q: want NAME or NAME:PARTITIONS, with 1 or more partitions", arg)
			}
			topics[i].Partitions = int32(partitions)
		}
	}
	return topics, nil
}

// serve runs a node until ctx is done or the node fails.
func serve(ctx context.Context, cfg broker.Config, readyLine string) error {
	node, err := broker.Start(ctx, cfg)
	if err == nil {
		if readyLine != "" {
			// A handler does not check the level itself.
			_ = cfg.Logger.Handler().Handle(ctx, slog.NewRecord(time.Now(), slog.LevelInfo, readyLine, 0))
		}
		select {
		case <-ctx.Done():
		case <-node.Done():
		}
		err = node.Close()
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	cfg.Logger.Info("stopped")
	return nil
}

// serveTemporarily is serve for --dev.
func serveTemporarily(ctx context.Context, cfg broker.Config, readyLine string) (err error) {
	if cfg.DataDir, err = os.MkdirTemp("", "odradek-dev-"); err != nil {
		return fmt.Errorf("make a directory for --dev: %w", err)
	}
	const durability = "log.durability"
	if _, ok := cfg.Settings[durability]; !ok {
		cfg.Settings[durability] = "buffered"
	}
	cfg.Logger.Warn("development mode: the data is temporary, and is deleted at exit",
		"data", cfg.DataDir, durability, cfg.Settings[durability])
	err = serve(ctx, cfg, readyLine)
	return errors.Join(err, os.RemoveAll(cfg.DataDir))
}
