package membership

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// createdTopic and election are outcomes whose Err gives way to one that can be sent.
type (
	createdTopic struct {
		controller.CreatedTopic
		Err reject.Portable
	}
	election struct {
		controller.Election
		Err reject.Portable
	}
)

var createTopicsOp = validatable("create-topics", func(o *office, topics []controller.NewTopic) ([]metadata.Record, []createdTopic, error) {
	records, outcomes, err := controller.CreateTopics(o.image, o.settings, topics)
	return records, convert(outcomes, func(t controller.CreatedTopic) createdTopic { return createdTopic{t, reject.Pack(t.Err)} }), err
})

// CreateTopics creates topics, or with validateOnly says what would happen. It
// returns an outcome for each, in order, or one error for all.
func (m *Member) CreateTopics(ctx context.Context, topics []kmsg.CreateTopicsRequestTopic, validateOnly bool) ([]controller.CreatedTopic, error) {
	outcomes, err := callEach(ctx, m, createTopicsOp, convert(topics, func(t kmsg.CreateTopicsRequestTopic) controller.NewTopic {
		return controller.NewTopic{CreateTopicsRequestTopic: t, ID: ids.NewUUID(), Defaults: m.static.TopicDefaults}
	}), validateOnly)
	return convert(outcomes, func(t createdTopic) controller.CreatedTopic {
		t.CreatedTopic.Err = t.Err.Unpack()
		return t.CreatedTopic
	}), err
}

var createPartitionsOp = validatable("create-partitions",
	func(o *office, topics []kmsg.CreatePartitionsRequestTopic) ([]metadata.Record, []reject.Portable, error) {
		return packed(controller.CreatePartitions(o.image, o.settings, topics))
	})

// CreatePartitions adds partitions to distinct topics, or with validateOnly says
// what would happen. It returns an error or nil for each, or one error for all.
func (m *Member) CreatePartitions(ctx context.Context, topics []kmsg.CreatePartitionsRequestTopic, validateOnly bool) ([]error, error) {
	return unpacked(callEach(ctx, m, createPartitionsOp, topics, validateOnly))
}

var deleteTopicsOp = validatable("delete-topics", func(o *office, topics []ids.TopicID) ([]metadata.Record, []reject.Portable, error) {
	records, errs := controller.DeleteTopics(o.image, topics)
	return packed(records, errs, nil)
})

// DeleteTopics deletes distinct topics. It returns an error or nil for each, or
// one error for all.
func (m *Member) DeleteTopics(ctx context.Context, topics []ids.TopicID) ([]error, error) {
	return unpacked(callEach(ctx, m, deleteTopicsOp, topics, false))
}

var alterConfigsOp = validatable("alter-configs", func(o *office, changes []controller.ConfigChange) ([]metadata.Record, []reject.Portable, error) {
	return packed(controller.AlterConfigs(o.image, o.settings, changes))
})

// AlterConfigs changes the settings of distinct topics, groups and brokers, or with
// validateOnly says what would happen. It returns an error or nil for each, or
// one error for all.
func (m *Member) AlterConfigs(ctx context.Context, changes []controller.ConfigChange, validateOnly bool) ([]error, error) {
	return unpacked(callEach(ctx, m, alterConfigsOp, changes, validateOnly))
}

type elections struct {
	Unclean    bool
	Partitions []controller.NamedPartition
}

var electLeadersOp = op[elections, []election]{"elect-leaders", func(o *office, args elections) ([]metadata.Record, []election, error) {
	records, outcomes, err := controller.ElectLeaders(o.image, o.settings, args.Unclean, args.Partitions)
	return records, convert(outcomes, func(e controller.Election) election { return election{e, reject.Pack(e.Err)} }), err
}}

// ElectLeaders holds elections in the given partitions, or with nil in all that need one.
func (m *Member) ElectLeaders(ctx context.Context, unclean bool, partitions []controller.NamedPartition) ([]controller.Election, error) {
	outcomes, err := electLeadersOp.call(ctx, m, elections{unclean, partitions})
	return convert(outcomes, func(e election) controller.Election {
		e.Election.Err = e.Err.Unpack()
		return e.Election
	}), err
}

type reassignments struct {
	List              []controller.Reassignment
	AllowFactorChange bool
}

var reassignOp = op[reassignments, []reject.Portable]{
	"reassign",
	func(o *office, args reassignments) ([]metadata.Record, []reject.Portable, error) {
		return packed(controller.Reassign(o.image, o.settings, args.List, args.AllowFactorChange))
	},
}

// Reassign starts, replaces and cancels moves. It returns an error or nil for each,
// or one error for all.
func (m *Member) Reassign(ctx context.Context, list []controller.Reassignment, allowFactorChange bool) ([]error, error) {
	return unpacked(reassignOp.call(ctx, m, reassignments{list, allowFactorChange}))
}
