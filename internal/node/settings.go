package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/odradek-mq/odradek/internal/config"
)

// LoadSettings is config.Load, with the notices sent to logger.
func LoadSettings(ctx context.Context, sources config.Sources, logger *slog.Logger) (*config.Broker, error) {
	settings, notices, err := config.Load(sources)
	for _, notice := range notices {
		notice.Log(ctx, logger)
	}
	return settings, err
}

// Pairs returns settings in the form of config.Sources.Set, in a fixed order.
func Pairs(settings map[string]string) []string {
	pairs := make([]string, 0, len(settings))
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, key+"="+settings[key])
	}
	return pairs
}
