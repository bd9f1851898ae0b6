package membership_test

import (
	"sync"
	"testing"
	"time"
)

func TestNoNodeIsInTouchWhileItIsFencedAndDoesNotKnow(t *testing.T) {
	const victim, witness = 2, 3
	cutOutgoing := func(s *site) {
		s.network.Cut(ip(victim), ip(1))
		s.network.Cut(ip(victim), ip(witness))
	}
	heal := func(s *site) { s.network.Heal() }
	for name, fault := range map[string]struct{ begin, end func(*site) }{
		"cut off":             {func(s *site) { s.isolate(victim) }, heal},
		"hearing but unheard": {cutOutgoing, heal},
		"stalled": {
			func(s *site) { s.hosts[victim].SetStalled(true) },
			func(s *site) { s.hosts[victim].SetStalled(false) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			atSite(t, func(s *site) {
				s.start(joining(), 1)
				patient := joining(1)
				patient.Set = []string{"broker.session.timeout.ms=9000"} // but it is fenced by the controller's
				s.start(patient, victim)
				s.start(joining(1), witness)
				session, fenced := s.hosts[1].Settings().Quorum.SessionTimeout, false
				watch := func(when string) {
					for end := time.Now().Add(4 * session); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
						if fenced = fenced || s.hosts[witness].Image().Broker(victim).Fenced; fenced && s.hosts[victim].InTouch() {
							s.Errorf("it is in touch %s the fault", when)
							return
						}
					}
				}
				_, release := holdSyncs(s.hosts[victim].disk) // so it learns nothing
				fault.begin(s)
				watch("during")
				fault.end(s)
				watch("after")
				release()

				time.Sleep(session)
				if s.want(victim, "1v 2v 3v"); !fenced || !s.hosts[victim].InTouch() {
					s.Errorf("it was fenced: %t, and is in touch again: %t", fenced, s.hosts[victim].InTouch())
				}
			})
		})
	}
}

func TestANodeThatAsksToLeaveIsOutOfTouchBeforeItIsFenced(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		_, release := holdSyncs(s.hosts[2].disk)
		var leaving sync.WaitGroup
		leaving.Go(s.hosts[2].Leave)
		time.Sleep(100 * time.Millisecond)
		if s.want(3, "1v 2vf 3v"); s.hosts[2].InTouch() {
			s.Error("it is in touch")
		}
		release()
		leaving.Wait()
	})
}
