package api

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/reject"
)

// rootLogger is the only one. Kafka has one for each of its classes besides.
const rootLogger = "root"

func (s *Service) describeLoggers(node string) ([]config.Entry, error) {
	if err := s.checkOwnName(node); err != nil || s.LogLevel == nil {
		return nil, err
	}
	level := config.LogLevelName(s.LogLevel.Level())
	return []config.Entry{{Name: rootLogger, Value: &level, Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig}}, nil
}

// changeLoggers changes the level until the node stops, as in Kafka.
func (s *Service) changeLoggers(r *Request, change controller.ConfigChange, validateOnly bool) error {
	if change.Replace {
		return reject.With(kerr.InvalidRequest, "AlterConfigs does not apply to loggers")
	}
	if err := s.checkOwnName(change.Name); err != nil || len(change.Edits) == 0 {
		return err
	}
	var level slog.Level
	for _, edit := range change.Edits {
		var err error
		if level, err = s.levelIn(edit); err != nil {
			return err
		}
	}
	if !validateOnly {
		// Both lines are written while the more talkative of the two levels is in force.
		s.LogLevel.Set(min(level, s.LogLevel.Level()))
		s.changes.InfoContext(r.Context, "changing the log's level", "to", config.LogLevelName(level), "client", r.ClientID)
		s.auditConfigChange(r, change, nil)
		s.LogLevel.Set(level)
	}
	return nil
}

func (s *Service) levelIn(edit config.Edit) (slog.Level, error) {
	switch {
	case edit.Op == kmsg.IncrementalAlterConfigOpAppend, edit.Op == kmsg.IncrementalAlterConfigOpSubtract:
		return 0, reject.With(kerr.InvalidRequest, "a log level is not a list; set it")
	case s.LogLevel == nil:
		return 0, reject.With(kerr.InvalidConfig, "the program that embeds this broker has fixed its log level")
	case edit.Name != rootLogger:
		return 0, reject.With(kerr.InvalidConfig, "there is no logger %.100q: the only one is %s", edit.Name, rootLogger)
	case edit.Op == kmsg.IncrementalAlterConfigOpDelete:
		return 0, reject.With(kerr.InvalidRequest, "the level of %s cannot be removed; set another", rootLogger)
	}
	level, err := config.ParseLogLevel(*edit.Value)
	if err != nil {
		return 0, reject.With(kerr.InvalidConfig, "%v", err)
	}
	return level, nil
}
