//go:build volumes && linux

// Package volumes runs the odradek binary on real file systems that are blocked, read-only,
// full, failing, hung or damaged. The build tag keeps it out of a plain go test.
//
// The tests run in a mount namespace of their own, so that no mount outlives them, even
// if they are killed. They touch only volumes that they have made, and listen on loopback.
package volumes

import (
	"testing"

	"github.com/odradek-mq/odradek/test/sandbox"
)

// binary is the path of the odradek command under test.
var binary = sandbox.Binary()

func TestMain(m *testing.M) { sandbox.Main(m, sandbox.Options{}) }
