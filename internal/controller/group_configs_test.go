package controller_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func TestTheSettingsOfGroupsAreBounded(t *testing.T) {
	const key, room = "consumer.session.timeout.ms", 20_000
	group := func(name, edit string) controller.ConfigChange {
		return configChange(kmsg.ConfigResourceTypeGroupConfig, name, edit)
	}
	c := newConfigured(t)
	var records []metadata.Record
	for i := range room - 1 {
		records = append(records, metadata.GroupConfigsRecord{Group: strconv.Itoa(i), Configs: map[string]string{key: "50000"}})
	}
	c.apply(records...)

	steps := []struct {
		change controller.ConfigChange
		want   *kerr.Error
	}{
		{group(strings.Repeat("g", 4096), key+"=50000"), kerr.InvalidConfig},
		{group("last", key+"=50000"), nil},
		{group("one too many", key+"=50000"), kerr.PolicyViolation},
		{group("0", key+"=55000"), nil},
		{group("1", key), nil},
		{group("in its place", key+"=50000"), nil},
	}
	var changes []controller.ConfigChange
	for _, step := range steps {
		changes = append(changes, step.change)
	}
	_, errs := c.alter(changes...)
	for i, step := range steps {
		wantCode(t, errs[i], step.want)
	}
	if n, value := c.image.NumConfiguredGroups(), c.image.GroupConfigs("0")[key]; n != room || value != "55000" {
		t.Errorf("%d groups have settings, and the first has %q", n, value)
	}
}
