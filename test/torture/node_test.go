//go:build torture && linux

package torture

import (
	"context"
	"fmt"
	"regexp"

	"github.com/odradek-mq/odradek/test/process"
	"github.com/odradek-mq/odradek/test/sandbox"
)

// alarming matches a line that tells of harm which the cluster may hide from the clients.
// No disk fails here, so nothing excuses an error.
var alarming = regexp.MustCompile(`(?m)^.*(level=ERROR|dropping committed records|ended a transaction that no coordinator knew to be open|^panic: |^fatal error: ).*$`)

// node is a broker's process and what has been done to it. Faults overlap, so each
// method does nothing where it does not apply.
type node struct {
	*process.Broker
	cluster *cluster
	host    *sandbox.Host

	launched bool // and not since killed or seen to exit
	stopping bool // it has had SIGTERM
	frozen   bool
	logged   int // bytes, before this launch
}

func (n *node) String() string { return fmt.Sprint(n.ID) }

// answers reports whether nothing has been done to the process that keeps it from serving.
func (n *node) answers() bool { return n.launched && !n.stopping && !n.frozen }

func (n *node) start() {
	if n.cluster.must(n.checkExit()); n.launched {
		return
	}
	n.cluster.note("start %v", n)
	n.logged = len(n.Log())
	n.cluster.must(n.Launch(n.cluster.t.Context()))
	n.launched, n.stopping, n.frozen = true, false, false
}

func (n *node) kill() {
	if n.cluster.must(n.checkExit()); n.launched {
		n.cluster.note("kill %v", n)
		n.Kill()
		n.launched = false
	}
}

func (n *node) wipe() {
	n.kill()
	n.cluster.note("wipe %v", n)
	n.cluster.must(n.Wipe())
}

// stop does not wait, so that other faults can strike during the shutdown.
func (n *node) stop() {
	if n.launched && !n.stopping {
		n.signal("stop", n.Terminate)
		n.stopping = true
	}
}

func (n *node) freeze() {
	if n.launched && !n.frozen {
		n.signal("freeze", n.Pause)
		n.frozen = true
	}
}

func (n *node) thaw() {
	if n.launched && n.frozen {
		n.signal("thaw", n.Resume)
		n.frozen = false
	}
}

func (n *node) signal(what string, send func() error) {
	n.cluster.note("%s %v", what, n)
	// A node that is stopping may have just gone, and checkExit will judge how.
	if err := send(); !n.stopping {
		n.cluster.must(err)
	}
}

// revive brings the node back from whatever was done to it.
func (n *node) revive() {
	n.thaw()
	if n.launched && n.stopping {
		ctx, cancel := context.WithTimeout(n.cluster.t.Context(), patience)
		defer cancel()
		_, err := n.AwaitExit(ctx)
		n.cluster.must(err)
	}
	n.start()
}

// checkExit notices a process that has ended. It may only after SIGTERM, and cleanly.
func (n *node) checkExit() error {
	if !n.launched || n.Running() {
		return nil
	}
	n.launched = false
	code, err := n.AwaitExit(context.Background())
	if err != nil {
		return err
	}
	n.cluster.note("%v has exited with status %d", n, code)
	// A process that has not got as far as to handle the signal dies of it.
	const bySignal = -1
	if n.stopping && (code == 0 || code == bySignal && len(n.Log()) == n.logged) {
		return nil
	}
	return fmt.Errorf("node %v exited with status %d (asked to stop: %t); its output ends:\n%s", n, code, n.stopping, n.Output())
}

func (n *node) checkLog() error {
	if lines := alarming.FindAllString(n.Log(), -1); lines != nil {
		return fmt.Errorf("node %v logged %d alarming lines, and first: %s", n, len(lines), lines[0])
	}
	return nil
}
