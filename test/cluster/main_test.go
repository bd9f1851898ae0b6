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
	"testing"

	"github.com/odradek-mq/odradek/test/process"
)

// binary is the path of the odradek command under test.
var binary string

func TestMain(m *testing.M) {
	process.Main(func(dir string) (err error) {
		if binary, err = process.BuildOdradek(context.Background(), dir); err == nil {
			m.Run()
		}
		return err
	})
}
