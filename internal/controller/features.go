package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// The values of FeatureUpdate.UpgradeType, as on the wire.
const (
	Upgrade int8 = iota + 1
	SafeDowngrade
	UnsafeDowngrade
)

// FeatureUpdate asks for a feature at a level.
type FeatureUpdate struct {
	Name        string
	Level       int16
	UpgradeType int8
}

// UpdateFeatures makes all of the updates or none. Of two for one feature, the
// last counts.
func UpdateFeatures(image *metadata.Image, updates []FeatureUpdate) ([]metadata.Record, error) {
	byName := make(map[string]FeatureUpdate)
	for _, update := range updates {
		byName[update.Name] = update
	}
	var (
		records []metadata.Record
		lost    int64
	)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		update := byName[name]
		if err := update.check(image); err != nil {
			return nil, reject.With(kerr.InvalidUpdateVersion,
				"no feature was updated, because %.100q cannot go to level %d: %v", name, update.Level, err)
		}
		if update.Level != image.Feature(name) {
			records = append(records, metadata.FeatureRecord{Name: name, Level: update.Level})
			lost += int64(max(0, image.Feature(name)-update.Level))
		}
	}
	if lost > 0 {
		records = append(records, metadata.LevelsLostRecord{Total: image.LevelsLost + lost})
	}
	return records, nil
}

func (u FeatureUpdate) check(image *metadata.Image) error {
	supported, known := supportedLevels(u.Name)
	current := image.Feature(u.Name)
	switch {
	case u.UpgradeType < Upgrade || u.UpgradeType > UnsafeDowngrade:
		return fmt.Errorf("upgrade type %d is unknown", u.UpgradeType)
	case !known:
		return errors.New("there is no such feature")
	case u.Level < supported.Min || u.Level > supported.Max:
		return fmt.Errorf("the controller supports levels %d to %d", supported.Min, supported.Max)
	case u.Level < current && u.Name != metadata.TransactionFeature: // whose levels are all served at any time
		return fmt.Errorf("it is at level %d, and Odradek cannot lower this feature's level", current)
	case u.Level < current && u.UpgradeType == Upgrade:
		return fmt.Errorf("it is at level %d, so ask for a downgrade and not an upgrade", current)
	case u.Level > current && u.UpgradeType != Upgrade:
		return fmt.Errorf("it is at level %d, so ask for an upgrade and not a downgrade", current)
	}
	if u.Name == metadata.FormatFeature {
		for member := range image.Members() {
			if member.FormatLevel < u.Level {
				return fmt.Errorf("node %d supports levels up to %d; upgrade it first", member.Node, member.FormatLevel)
			}
		}
	}
	return nil
}

func supportedLevels(name string) (metadata.SupportedFeature, bool) {
	for _, feature := range metadata.SupportedFeatures() {
		if feature.Name == name {
			return feature, true
		}
	}
	// Kafka's other features are off, and a request to turn one off succeeds.
	off := name == "share.version" || name == "streams.version"
	return metadata.SupportedFeature{Name: name}, off
}
