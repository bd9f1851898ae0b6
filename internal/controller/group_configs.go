package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// As in Kafka, any id may be given settings, and they outlast its group, so
// nothing but these bounds them.
const (
	maxConfiguredGroups = 20_000
	maxGroupConfigBytes = 4 << 10 // of one group's id, keys and values
)

// CheckGroupName refuses the name of a group resource if it is empty.
func CheckGroupName(name string) error {
	if name == "" {
		return reject.With(kerr.InvalidRequest, "name a group; the defaults for all groups are broker settings")
	}
	return nil
}

// alterGroup keeps count in configured of the groups that have settings.
func alterGroup(image *metadata.Image, settings *config.Live, change ConfigChange, configured *int) ([]metadata.Record, error) {
	current := image.GroupConfigs(change.Name)
	overrides, err := config.EditGroup(change.Base(current), change.Edits)
	if err != nil {
		return nil, err
	}
	if err := CheckGroupName(change.Name); err != nil {
		return nil, err
	}
	if err := settings.CheckGroup(overrides); err != nil {
		return nil, err
	}
	if maps.Equal(overrides, current) {
		return nil, nil
	}
	size := len(change.Name)
	for name, value := range overrides {
		size += len(name) + len(value)
	}
	switch {
	case size > maxGroupConfigBytes:
		return nil, reject.With(kerr.InvalidConfig, "a group's id and settings may have at most %d bytes in all", maxGroupConfigBytes)
	case len(overrides) == 0:
		*configured--
	case len(current) > 0:
	case *configured >= maxConfiguredGroups:
		return nil, reject.With(kerr.PolicyViolation,
			"at most %d groups may have settings; delete those of groups that are gone", maxConfiguredGroups)
	default:
		*configured++
	}
	return []metadata.Record{metadata.GroupConfigsRecord{Group: change.Name, Configs: overrides}}, nil
}
