package controller

import (
	"slices"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// with returns a copy of list that ends in item.
func with[T any](list []T, item T) []T { return append(slices.Clip(list), item) }

// without returns list less the items that match. It copies only if there are any,
// and leaves nil rather than an empty list, as decoding does.
func without[T any](list []T, match func(T) bool) []T {
	if !slices.ContainsFunc(list, match) {
		return list
	}
	if list = slices.DeleteFunc(slices.Clone(list), match); len(list) == 0 {
		return nil
	}
	return list
}

func is(node ids.NodeID) func(ids.NodeID) bool {
	return func(other ids.NodeID) bool { return other == node }
}

func among(nodes []ids.NodeID) func(ids.NodeID) bool {
	return func(node ids.NodeID) bool { return slices.Contains(nodes, node) }
}

func isCandidate(node ids.NodeID) func(metadata.Candidate) bool {
	return func(c metadata.Candidate) bool { return c.Node == node }
}

func nodesOf(replicas []metadata.Replica) []ids.NodeID {
	nodes := make([]ids.NodeID, len(replicas))
	for i, replica := range replicas {
		nodes[i] = replica.Node
	}
	return nodes
}

func sorted(nodes []ids.NodeID) []ids.NodeID { return slices.Sorted(slices.Values(nodes)) }
