package membership_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/vfs"
)

func TestABrokerIsFencedForAsLongAsItIsStalled(t *testing.T) {
	for _, stuck := range []bool{false, true} {
		for victim := 1; victim <= 2; victim++ { // the controller, and another
			t.Run(fmt.Sprintf("node %d, with its loop stuck: %t", victim, stuck), func(t *testing.T) {
				atSite(t, func(s *site) { s.stall(victim, stuck) })
			})
		}
	}
}

func (s *site) stall(victim int, stuck bool) {
	s.three()
	s.start(joining(1), 4)
	session, release := s.hosts[1].Settings().Quorum.SessionTimeout, func() {}
	if stuck {
		_, release = holdSyncs(s.hosts[victim].disk)
	}
	func() {
		defer release()
		s.hosts[victim].SetStalled(true)
		time.Sleep(2 * session)
		fenced := strings.Replace("1v 2v 3v 4", fmt.Sprint(victim, "v"), fmt.Sprint(victim, "vf"), 1)
		if s.want(3, fenced); s.hosts[victim].InTouch() || !s.hosts[3].InTouch() {
			s.Error("the wrong nodes think themselves in touch")
		}
		s.kill(4)
		s.start(joining(3), 4) // which takes a roll call
		s.want(4, fenced)
	}()

	s.hosts[victim].SetStalled(false)
	time.Sleep(session)
	if s.want(victim, "1v 2v 3v 4"); !s.hosts[victim].InTouch() {
		s.Error("it stays out of touch")
	}
	if log := s.log.String(); !strings.Contains(log, "has stopped answering") || strings.Contains(log, "there is no controller") {
		s.Error("the log gives the wrong reason")
	}
}

func TestALoneNodeWaitsOutAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem(1)
		m := start(t, options(t, disk))
		_, release := holdSyncs(disk)
		m.SetStalled(true)
		created := make(chan error)
		go func() { created <- create(t.Context(), m, "t") }()
		time.Sleep(time.Minute)
		release()
		must(t, <-created)
		if fenced := m.Image().Broker(1).Fenced; fenced || !m.InTouch() {
			t.Errorf("fenced: %t, in touch: %t", fenced, m.InTouch())
		}
	})
}
