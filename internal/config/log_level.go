package config

import (
	"fmt"
	"log/slog"
)

// logLevels are Kafka's, from the most talkative.
var logLevels = [...]struct {
	name  string
	level slog.Level
}{
	{"TRACE", slog.LevelDebug - 4},
	{"DEBUG", slog.LevelDebug},
	{"INFO", slog.LevelInfo},
	{"WARN", slog.LevelWarn},
	{"ERROR", slog.LevelError},
	{"FATAL", slog.LevelError + 4},
}

// ParseLogLevel takes one of Kafka's names, in capitals.
func ParseLogLevel(name string) (slog.Level, error) {
	for _, l := range logLevels {
		if l.name == name {
			return l.level, nil
		}
	}
	return 0, fmt.Errorf("%s is not a log level: want TRACE, DEBUG, INFO, WARN, ERROR or FATAL", quote(name))
}

// LogLevelName returns Kafka's name for the most talkative level that one lets through.
func LogLevelName(level slog.Level) string {
	for _, l := range logLevels {
		if l.level >= level {
			return l.name
		}
	}
	return logLevels[len(logLevels)-1].name
}

// LogLevels returns their names.
func LogLevels() (names []string) {
	for _, l := range logLevels {
		names = append(names, l.name)
	}
	return names
}
