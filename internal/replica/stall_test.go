package replica

import (
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestADiskThatStallsAgainAtAnyStepOfItsReturnComesBackUnaided(t *testing.T) {
	const steps, stride = 90, 7
	for step := int64(1); step < steps; step += stride {
		withDisks(t, three, func(_ *testing.T, c *cluster) {
			c.commit(1, "a")
			timeout := c.settings.Disks.IOTimeout
			answer := make(chan struct{})
			c.afflict(2, func() error {
				<-answer
				return nil
			})
			c.pass(timeout * 5 / 4)

			var ops atomic.Int64
			var waiting atomic.Bool
			c.afflict(2, func() error {
				if ops.Add(1) == step {
					waiting.Store(true)
					time.Sleep(3 * timeout)
					waiting.Store(false)
				}
				return nil
			})
			close(answer)
			for !waiting.Load() {
				c.pass(time.Second)
			}
			c.pass(2 * timeout)
			if err := c.node(2).Readmit(c.t.Context(), absolute("a"), false); err == nil {
				c.t.Fatalf("it was readmitted while operation %d could still land", step)
			}
			c.pass(4 * timeout)
			c.wantISR(1, 2, 3)
		})
	}
}

func TestADiskThatStallsBeforeTheControllerHearsOfItsReturnComesBackUnaided(t *testing.T) {
	withDisks(t, three, func(_ *testing.T, c *cluster) {
		c.commit(1, "a")
		timeout := c.settings.Disks.IOTimeout
		stall := func() (answer chan struct{}) {
			answer = make(chan struct{})
			c.afflict(2, func() error {
				<-answer
				return nil
			})
			c.pass(timeout * 5 / 4)
			return answer
		}
		first := stall()
		restore := c.deafen()
		close(first)
		c.pass(time.Second)
		close(stall())
		restore()
		c.pass(2 * timeout)
		c.wantISR(1, 2, 3)
	})
}

func TestADiskThatReturnsWhileDescriptorsAreShortComesBackUnaided(t *testing.T) {
	withDisks(t, three, func(_ *testing.T, c *cluster) {
		c.commit(1, "a")
		timeout := c.settings.Disks.IOTimeout
		answer := make(chan struct{})
		c.afflict(2, func() error {
			<-answer
			return nil
		})
		c.pass(timeout * 5 / 4)
		c.afflict(2, func() error { return syscall.EMFILE })
		close(answer)
		c.pass(time.Second)
		c.wantISR(1, 3)
		c.disks[2].Intercept(nil)
		c.pass(2 * timeout)
		c.wantISR(1, 2, 3)
	})
}
