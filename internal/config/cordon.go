package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	cordonKey = "cordoned.log.dirs"
	everyDir  = "*"
)

// cordoned passes over an entry that is not in LogDirs: a stored one outlives the
// directory that it names, which is cordoned so that it can be emptied and removed.
func (l *Live) cordoned() []string {
	entries := splitList(l.resolve(brokerKey(cordonKey)).value)
	var dirs []string
	for _, dir := range l.LogDirs {
		if slices.ContainsFunc(entries, func(entry string) bool { return entry == everyDir || namesDir(entry, dir) }) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// namesDir reports whether entry is dir as the settings have it, or as clients are shown it.
func namesDir(entry, dir string) bool {
	abs, err := filepath.Abs(dir)
	return entry == dir || err == nil && entry == abs
}

func (b *Broker) checkCordon(list string) error {
	entries := splitList(list)
	if slices.Contains(entries, everyDir) {
		if len(entries) > 1 {
			return errors.New("* already means every directory: want it alone, or a list without it")
		}
		return nil
	}
	for _, entry := range entries {
		if !slices.ContainsFunc(b.LogDirs, func(dir string) bool { return namesDir(entry, dir) }) {
			return fmt.Errorf("%s is not in log.dirs: want entries as they are written there or as \"odradek cluster disks\" shows them, or *", quote(entry))
		}
	}
	return nil
}

// CheckCordon returns an error for the client if a change to this broker's overrides
// cordons what is not its directory. A list that stays as it was is not judged, so a
// stale entry blocks no other change. This is no part of [Live.CheckBroker], which a
// controller applies to the settings of other brokers.
func (b *Broker) CheckCordon(before, after map[string]string) error {
	if after[cordonKey] == before[cordonKey] {
		return nil
	}
	list, _ := brokerKey(cordonKey).given(after)
	if err := b.checkCordon(list); err != nil {
		return reject.With(kerr.InvalidRequest, "%s: %v", cordonKey, err)
	}
	return nil
}

// CheckNoNewCordon returns an error for the client if a change to a broker's overrides
// cordons anything more. It is for changes that the broker has not seen, since only
// that knows its paths.
func CheckNoNewCordon(before, after map[string]string) error {
	known := splitList(before[cordonKey])
	for _, entry := range splitList(after[cordonKey]) {
		if !slices.Contains(known, entry) {
			return reject.With(kerr.InvalidConfig, "%s: a controller can only remove entries; ask the broker itself to add %s", cordonKey, quote(entry))
		}
	}
	return nil
}
