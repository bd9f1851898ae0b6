package queue

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// client is a franz-go client that can be closed without waiting for a broker.
type client struct {
	*kgo.Client
	cancel context.CancelFunc
}

// newClient makes a client of the library's options, and then the user's.
func (c *Config) newClient(ctx context.Context, opts []kgo.Opt) (*client, error) {
	ctx, cancel := context.WithCancel(ctx)
	inner, err := kgo.NewClient(slices.Concat(c.connection(), opts, []kgo.Opt{kgo.WithContext(ctx)}, c.Options)...)
	if err != nil {
		cancel()
		return nil, err
	}
	return &client{inner, cancel}, nil
}

func (c *client) close() {
	c.cancel()
	c.Close()
}

// reserved is the options that a promise of this package rests on.
var reserved = map[string]any{
	"WithContext": kgo.WithContext, "ManualFlushing": kgo.ManualFlushing, "TransactionalID": kgo.TransactionalID,
	"RequiredAcks": kgo.RequiredAcks, "DisableIdempotentWrite": kgo.DisableIdempotentWrite,
	"DefaultProduceTopicAlways": kgo.DefaultProduceTopicAlways,

	"ConsumerGroup": kgo.ConsumerGroup, "ShareGroup": kgo.ShareGroup,
	"ConsumeTopics": kgo.ConsumeTopics, "ConsumePartitions": kgo.ConsumePartitions, "ConsumeRegex": kgo.ConsumeRegex,
	"ConsumeStartOffset": kgo.ConsumeStartOffset, "ConsumeResetOffset": kgo.ConsumeResetOffset,
	"AdjustFetchOffsetsFn": kgo.AdjustFetchOffsetsFn, "FetchIsolationLevel": kgo.FetchIsolationLevel,
	"BlockRebalanceOnPoll": kgo.BlockRebalanceOnPoll,
}

// checkOptions finds what franz-go has against some options followed by the user's, and
// which reserved ones the user has changed. It returns a closed client to read others from.
func (c *Config) checkOptions(f *faults, opts []kgo.Opt) *client {
	never, cancel := context.WithCancel(context.Background())
	cancel()
	plain := *c
	plain.Options = nil
	ours, err := plain.newClient(never, opts)
	if err != nil {
		f.add(fmt.Errorf("with Brokers %q: %w", c.Brokers, err))
		return nil
	}
	ours.close()
	if len(c.Options) == 0 {
		return ours
	}
	theirs, err := c.newClient(never, opts)
	if err != nil {
		f.add(fmt.Errorf("with Options: %w", err))
		return nil
	}
	theirs.close()
	// A group's callbacks cannot be read back, but franz-go refuses them where there is no group.
	err = kgo.ValidateOpts(append(c.connection(), c.Options...)...)
	f.addIf(err != nil, "Options has a group's callback, such as kgo.OnPartitionsRevoked, or its way to commit, which are this package's to set")
	for _, name := range slices.Sorted(maps.Keys(reserved)) {
		f.addIf(!sameOption(ours.OptValue(reserved[name]), theirs.OptValue(reserved[name])), "Options has kgo.%s, which is this package's to set", name)
	}
	return theirs
}

func sameOption(ours, theirs any) bool {
	if _, ok := ours.(context.Context); ok {
		return theirs.(context.Context).Err() != nil
	}
	if a := reflect.ValueOf(ours); a.Kind() == reflect.Func {
		return a.Pointer() == reflect.ValueOf(theirs).Pointer()
	}
	return reflect.DeepEqual(ours, theirs)
}

// pingTimeout bounds a check of health whose context does not.
const pingTimeout = 5 * time.Second

func (c *client) ping(ctx context.Context) error {
	if err := c.Ping(ctx); err != nil {
		return fmt.Errorf("queue: no broker can be reached: %w", err)
	}
	return nil
}

// clientLogger passes franz-go's lines on. It tells of much that it mends by itself, so
// each is a level lower than it says.
type clientLogger struct{ *slog.Logger }

func (l clientLogger) Level() kgo.LogLevel {
	if l.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelWarn
}

func (l clientLogger) Log(level kgo.LogLevel, message string, fields ...any) {
	own := slog.LevelDebug
	switch level { //nolint:exhaustive // all others are details
	case kgo.LogLevelError:
		own = slog.LevelWarn
	case kgo.LogLevelWarn:
		own = slog.LevelInfo
	}
	l.Logger.Log(context.Background(), own, message, fields...)
}
