package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/metadata"
)

func feature(name string, level int16, upgradeType int8) controller.FeatureUpdate {
	return controller.FeatureUpdate{Name: name, Level: level, UpgradeType: upgradeType}
}

func TestANewClusterAcceptsOnlyTheLevelsThatItHas(t *testing.T) {
	image := newCluster(t, 1, 0).image
	for update, want := range map[controller.FeatureUpdate]*kerr.Error{
		feature("metadata.version", 33, controller.Upgrade):                      nil,
		feature("metadata.version", 33, controller.SafeDowngrade):                nil,
		feature("kraft.version", 1, controller.Upgrade):                          nil,
		feature("share.version", 0, controller.SafeDowngrade):                    nil,
		feature("metadata.version", 33, 0):                                       kerr.InvalidUpdateVersion,
		feature("metadata.version", 33, 4):                                       kerr.InvalidUpdateVersion,
		feature("metadata.version", 34, controller.Upgrade):                      kerr.InvalidUpdateVersion,
		feature("metadata.version", 32, controller.Upgrade):                      kerr.InvalidUpdateVersion,
		feature("metadata.version", 32, controller.UnsafeDowngrade):              kerr.InvalidUpdateVersion,
		feature("group.version", -1, controller.SafeDowngrade):                   kerr.InvalidUpdateVersion,
		feature("eligible.leader.replicas.version", 0, controller.SafeDowngrade): kerr.InvalidUpdateVersion,
		feature("share.version", 1, controller.Upgrade):                          kerr.InvalidUpdateVersion,
		feature("unheard.of", 0, controller.SafeDowngrade):                       kerr.InvalidUpdateVersion,
	} {
		records, err := controller.UpdateFeatures(image, []controller.FeatureUpdate{update})
		if wantCode(t, err, want); len(records) > 0 {
			t.Errorf("%+v writes %+v", update, records)
		}
	}
}

func TestFeaturesRiseTogetherAndOnlyIfEveryMemberCan(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.commit(
		metadata.FeatureRecord{Name: metadata.GroupFeature}, metadata.FeatureRecord{Name: metadata.FormatFeature},
		metadata.MemberRecord{Member: metadata.Member{Node: 2}},
	)
	group, format := feature(metadata.GroupFeature, 1, controller.Upgrade), feature(metadata.FormatFeature, 1, controller.Upgrade)
	update := func(want *kerr.Error, level int16, updates ...controller.FeatureUpdate) {
		t.Helper()
		records, err := controller.UpdateFeatures(c.image, updates)
		c.commit(records...)
		if wantCode(t, err, want); c.image.Feature(group.Name) != level || c.image.Feature(format.Name) != level {
			t.Errorf("%+v writes %+v", updates, records)
		}
	}
	update(kerr.InvalidUpdateVersion, 0, feature(group.Name, 1, controller.SafeDowngrade))
	update(kerr.InvalidUpdateVersion, 0, group, format)
	c.commit(metadata.MemberRecord{Member: metadata.Member{Node: 2, FormatLevel: 1}})
	update(nil, 1, feature(group.Name, 9, controller.Upgrade), group, format)
}

func TestTheTransactionVersionGoesDownAndUpUnderARisingEpoch(t *testing.T) {
	c := newCluster(t, 1, 0)
	for _, step := range []struct {
		level       int16
		upgradeType int8
		err         *kerr.Error
		then        int16
	}{
		{2, controller.Upgrade, nil, 2},
		{3, controller.Upgrade, kerr.InvalidUpdateVersion, 2},
		{1, controller.Upgrade, kerr.InvalidUpdateVersion, 2},
		{1, controller.SafeDowngrade, nil, 1},
		{0, controller.UnsafeDowngrade, nil, 0},
		{2, controller.SafeDowngrade, kerr.InvalidUpdateVersion, 0},
		{2, controller.Upgrade, nil, 2},
	} {
		level, epoch := c.image.Feature(metadata.TransactionFeature), c.image.FeaturesEpoch()
		records, err := controller.UpdateFeatures(c.image, []controller.FeatureUpdate{feature(metadata.TransactionFeature, step.level, step.upgradeType)})
		wantCode(t, err, step.err)
		c.commit(records...)
		if got := c.image.Feature(metadata.TransactionFeature); got != step.then || (c.image.FeaturesEpoch() > epoch) != (got != level) {
			t.Errorf("%+v leads from level %d at epoch %d to level %d at epoch %d", step, level, epoch, got, c.image.FeaturesEpoch())
		}
	}
}
