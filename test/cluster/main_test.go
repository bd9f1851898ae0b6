//go:build cluster

// Package cluster breaks clusters of real odradek processes while idempotent
// producers write to them at acks=all, and lets package history judge what the
// clients saw. The build tag keeps it out of a plain go test.
//
// Each test has a cluster of its own, on loopback. With -artifacts, go test keeps
// the nodes' logs and data.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

// binary is the path of the odradek command under test.
var binary string

func TestMain(m *testing.M) {
	if err := runWithBinary(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBinary(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "odradek-cluster-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if binary, err = process.BuildOdradek(context.Background(), dir); err != nil {
		return err
	}
	m.Run()
	return nil
}
