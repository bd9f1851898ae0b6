package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/odradek-mq/odradek/internal/config"
)

// errLogged is a failure that needs no further words.
var errLogged = errors.New("the log says why")

// logFlags say what a broker logs, and how.
type logFlags struct{ format, level string }

func (l *logFlags) add(cmd *cobra.Command) {
	l.format, l.level = "text", "INFO"
	choiceFlag(cmd, &l.format, "log-format", "log in `FORMAT`: text (default) or json; also "+variableFor("log-format"), "text", "json")
	choiceFlag(cmd, &l.level, "log-level", "log from `LEVEL` up: debug, info (default), warn or error; also "+variableFor("log-level"), config.LogLevels()...)
}

func (l *logFlags) logger(cmd *cobra.Command) (*slog.Logger, *slog.LevelVar, error) {
	if err := errors.Join(takeVariable(cmd.Flag("log-format")), takeVariable(cmd.Flag("log-level"))); err != nil {
		return nil, nil, err
	}
	level := new(slog.LevelVar)
	initial, err := config.ParseLogLevel(l.level)
	level.Set(initial)
	if l.format == "json" {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level, ReplaceAttr: asInText})), level, err
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})), level, err
}

// asInText keeps ids and durations from turning into lists of bytes and counts of nanoseconds.
func asInText(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); kind == slog.KindAny || kind == slog.KindDuration {
		if named, ok := attr.Value.Any().(interface{ String() string }); ok {
			attr.Value = slog.StringValue(named.String())
		}
	}
	return attr
}

// lastWords keeps a log in JSON to that form.
func (l *logFlags) lastWords(logger *slog.Logger, err error) error {
	if l.format != "json" || !logger.Enabled(context.Background(), slog.LevelError) {
		return err
	}
	logger.Error("failed", "error", err)
	return errLogged
}
