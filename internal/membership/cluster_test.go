package membership_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/membership"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/peer"
	"github.com/odradek-mq/odradek/internal/vfs"
	"github.com/odradek-mq/odradek/test/sim"
)

// site is members on hosts 1, 2, ... of a simulated network.
type site struct {
	*testing.T
	network *sim.Network
	hosts   [6]host
	log     strings.Builder
	logger  *slog.Logger
}

type host struct {
	*membership.Member // nil while it is down
	disk               *vfs.Mem
	process            *sim.Process
	stop               func()
	failure            chan error
}

func atSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t, network: sim.NewNetwork(1, time.Millisecond)}
		s.logger = slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), &s.log), nil))
		for i := range s.hosts {
			s.network.Boot(ip(i))
			s.wipe(i)
			defer s.kill(i)
		}
		test(s)
	})
}

func ip(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(i)}) }

func address(i int) string { return ip(i).String() + ":9092" }

func joining(hosts ...int) (sources config.Sources) {
	for _, i := range hosts {
		sources.Join = append(sources.Join, address(i))
	}
	return sources
}

// patience bounds every wait for the cluster.
const patience = 10 * time.Second

// try starts a host's member.
func (s *site) try(i int, sources config.Sources) (err error) {
	h, n := &s.hosts[i], options(s.T, s.hosts[i].disk)
	if n.Settings, _, err = config.Load(sources); err != nil {
		return err
	}
	if n.ClusterID = n.Settings.ClusterID; n.Settings.NodeIDSet {
		n.Node = n.Settings.NodeID
	}
	h.process, h.failure = s.network.Boot(ip(i)), make(chan error, 1)
	n.Logger = s.logger.With("host", i)
	var once sync.Once
	n.Dial, n.Probe, n.NewAddress, n.Fail = h.process.Dial, h.process.Dial, false, func(err error) { once.Do(func() { h.failure <- err }) }
	n.DirID, n.Endpoint = ids.DirID{byte(i)}, metadata.Endpoint{Host: ip(i).String(), Port: 9092}
	listener, err := h.process.Listen(s.Context(), "tcp", address(i))
	if err != nil {
		return err
	}
	var serving sync.WaitGroup
	h.stop = func() { _ = listener.Close(); serving.Wait() }
	n.opened = func(m *membership.Member) {
		serving.Go(func() {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				serving.Go(func() { _ = peer.Serve(context.Background(), socket, m.Serve) })
			}
		})
	}
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	if h.Member, err = n.start(ctx); err != nil {
		s.kill(i)
	}
	return err
}

// start starts several hosts at once.
func (s *site) start(sources config.Sources, hosts ...int) {
	s.Helper()
	errs := make([]error, len(hosts))
	var starting sync.WaitGroup
	for at, i := range hosts {
		starting.Go(func() { errs[at] = s.try(i, sources) })
	}
	starting.Wait()
	must(s.T, errors.Join(errs...))
}

// three forms a cluster in which each host's number is its node id.
func (s *site) three() {
	s.start(joining(), 1)
	s.start(joining(1), 2)
	s.start(joining(1), 3)
}

func (s *site) kill(i int) {
	h := &s.hosts[i]
	if h.stop == nil {
		return
	}
	h.process.Kill()
	if h.disk = h.disk.Kill(); h.Member != nil {
		_ = h.Close()
	}
	h.stop()
	h.Member, h.stop = nil, nil
}

func (s *site) wipe(i int) {
	s.kill(i)
	s.hosts[i].disk = vfs.NewMem(uint64(i))
}

func (s *site) isolate(i int) {
	for other := range s.hosts {
		s.network.Cut(ip(i), ip(other))
		s.network.Cut(ip(other), ip(i))
	}
}

// want checks the members as a host sees them: each id, with v if it votes and f if it is fenced.
func (s *site) want(i int, want string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	must(s.T, s.hosts[i].CatchUp(ctx))
	image := s.hosts[i].Image()
	var got []string
	for member := range image.Members() {
		word := fmt.Sprint(member.Node)
		if member.Voter {
			word += "v"
		}
		if broker := image.Broker(member.Node); broker != nil && broker.Fenced {
			word += "f"
		}
		got = append(got, word)
	}
	if strings.Join(got, " ") != want {
		s.Fatalf("host %d sees %q, want %q", i, got, want)
	}
}

// failure returns why a host's member stops by itself, or nil if it does not.
func (s *site) failure(i int) error {
	select {
	case err := <-s.hosts[i].failure:
		return err
	case <-time.After(patience):
		return nil
	}
}

func (s *site) wantRefusal(err error, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			s.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func TestOneVoterBecomesThreeOnlyWithAThirdNode(t *testing.T) {
	atSite(t, func(s *site) {
		s.start(joining(), 1)
		s.start(joining(1), 2)
		s.want(2, "1v 2")
		s.start(joining(2), 3) // a learner will do as a seed
		s.want(3, "1v 2v 3v")
		s.start(joining(3), 4)
		must(s.T, create(s.Context(), s.hosts[4].Member, "t"))
		if s.hosts[4].Image().Topic("t") == nil {
			s.Error("a learner answered before it knew of the topic")
		}
		s.want(4, "1v 2v 3v 4")
	})
}

func TestAClusterIsFoundedOnlyOnceEverySeedIsKnownToBeBlank(t *testing.T) {
	atSite(t, func(s *site) {
		all := joining(3, 2, 1)
		failed := make(chan error)
		go func() { failed <- s.try(2, all) }()
		s.wantRefusal(s.try(1, all), "deadline")
		s.wantRefusal(<-failed, "deadline")
		s.start(all, 1, 2, 3)
		s.want(1, "1v 2v 3v")
	})
}

func TestAWipedFirstNodeRejoinsWhateverItsSeeds(t *testing.T) {
	for _, seeds := range [][]int{nil, {1}, {2}, {1, 2, 3}} {
		atSite(t, func(s *site) {
			s.three()
			must(s.T, create(s.Context(), s.hosts[1].Member, "t"))
			s.wipe(1)
			time.Sleep(patience)
			s.start(joining(seeds...), 1)
			if s.want(1, "1v 2v 3v"); s.hosts[1].Image().Topic("t") == nil {
				s.Errorf("with seeds %v it founded a second cluster", seeds)
			}
		})
	}
}

func TestAWipedFirstNodeRejoinsThoughItsOnlyBootstrapServerIsItself(t *testing.T) {
	atSite(t, func(s *site) {
		first := config.Sources{Set: []string{"node.id=1", "controller.quorum.bootstrap.servers=" + address(1)}}
		s.start(first, 1)
		s.start(joining(1), 2, 3)
		s.wipe(1)
		time.Sleep(time.Second)
		s.start(first, 1)
		s.want(1, "1v 2v 3v")
	})
}

func TestAFirstNodeThatFoundsAgainOutOfReachStopsWhenItIsFound(t *testing.T) {
	atSite(t, func(s *site) {
		first := config.Sources{Set: []string{"cluster.id=given"}}
		s.start(first, 1)
		s.start(joining(1), 2, 3)
		s.wipe(1)
		s.isolate(1)
		s.start(first, 1)
		s.network.Heal()
		s.wantRefusal(s.failure(1), "--join")
		s.want(2, "1vf 2v 3v")
	})
}

func TestARestartOutlastsSeedsThatRefuseOrAreSilent(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		s.kill(3)
		s.isolate(5)
		s.start(joining(1, 4, 5), 3)
		s.want(3, "1v 2v 3v")
	})
}

func TestACutOffControllerAndItsSideKnowItBeforeTheyCanBeFenced(t *testing.T) {
	atSite(t, func(s *site) {
		slow := joining(1)
		slow.Set = []string{"controller.quorum.election.timeout.ms=5000"}
		for i := 1; i <= 4; i++ {
			s.start(slow, i)
		}
		for _, near := range []int{1, 4} {
			for _, far := range []int{2, 3} {
				s.network.Cut(ip(near), ip(far))
				s.network.Cut(ip(far), ip(near))
			}
		}
		time.Sleep(s.hosts[1].Settings().Quorum.SessionTimeout * 2 / 3)
		if s.hosts[1].InTouch() || s.hosts[4].InTouch() {
			s.Errorf("in touch: the controller %t, its learner %t", s.hosts[1].InTouch(), s.hosts[4].InTouch())
		}
	})
}

func TestANewNodeWithSeedsDoesNotJoinAClusterThatOnceHadItsAddress(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		s.wipe(3)
		s.wantRefusal(s.try(3, joining(5)), "deadline")
	})
}

func TestANodeSaysWhichVotersItLacks(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		s.kill(2)
		s.kill(3)
		time.Sleep(patience / 2)
		s.kill(1)
		s.wantRefusal(s.try(1, joining()), "deadline")
		s.kill(1)
		for _, message := range []string{"there is no controller", "waiting for the cluster"} {
			if !regexp.MustCompile(message + ".* 2 of the 3 voters.*node 2 at .*node 3 at ").MatchString(s.log.String()) {
				s.Errorf("no line %q names the voters", message)
			}
		}
	})
}

func TestAWipedNodeWaitsWhileItsClusterHasNoQuorum(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		s.kill(3)
		s.wipe(1)
		s.wantRefusal(s.try(1, joining(1, 2, 3)), "deadline")
		s.start(joining(1, 2, 3), 1, 3)
		s.want(1, "1v 2v 3v")
	})
}

func TestStrangersAreRefusedByName(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		ours := s.hosts[1].Image().ClusterID
		s.start(joining(), 4)
		theirs := s.hosts[4].Image().ClusterID
		s.kill(4)
		s.wantRefusal(s.try(4, joining(1)), ours, theirs, address(1))

		duplicate := joining(1)
		duplicate.Set = []string{"node.id=2"}
		s.wantRefusal(s.try(5, duplicate), "node id 2", address(2))
		s.want(1, "1v 2v 3v")
	})
}

func TestANodeThatWasReplacedWhileAwayStops(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		s.isolate(3)
		successor := joining(1)
		successor.Set = []string{"node.id=3"}
		s.start(successor, 4)
		s.network.Heal()
		s.wantRefusal(s.failure(3), "gave its id to another")
		s.want(4, "1v 2v 3v")
	})
}

func TestTheDeadAreFencedAtOnceAndTheSilentWithinTheSession(t *testing.T) {
	const moment = 300 * time.Millisecond
	for victim := 1; victim <= 2; victim++ { // the controller, and another
		others, fenced := 3, strings.Replace("1v 2v 3v", fmt.Sprint(victim, "v"), fmt.Sprint(victim, "vf"), 1)
		atSite(t, func(s *site) {
			s.three()
			s.kill(victim)
			time.Sleep(moment)
			s.want(others, fenced)
		})
		atSite(t, func(s *site) {
			s.three()
			session := s.hosts[1].Settings().Quorum.SessionTimeout
			s.isolate(victim)
			time.Sleep(session - 2*moment)
			s.want(others, "1v 2v 3v")
			time.Sleep(3 * moment)
			if s.want(others, fenced); s.hosts[victim].InTouch() || !s.hosts[others].InTouch() {
				s.Error("the wrong nodes think themselves in touch")
			}
			s.network.Heal()
			time.Sleep(2 * session)
			s.want(victim, "1v 2v 3v")
		})
	}
}

func TestTheControllerCanBeRemovedAsAVoterAndAddedAgain(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		s.start(joining(1), 4)
		must(s.T, s.hosts[4].RemoveVoter(s.Context(), 1, ids.DirID{1}))
		time.Sleep(time.Second) // for the next controller to fill the seat
		s.want(1, "1 2v 3v 4v")
		s.kill(1)
		s.start(joining(), 1)
		s.want(1, "1 2v 3v 4v")
		must(s.T, s.hosts[1].AddVoter(s.Context(), 1, ids.DirID{1}))
		s.want(2, "1v 2v 3v 4v")
	})
}

func TestTheLastNodesToStopDoNotWaitForAQuorum(t *testing.T) {
	atSite(t, func(s *site) {
		s.three()
		began := time.Now()
		s.hosts[1].Leave()
		s.want(2, "1vf 2v 3v")
		for i := 1; i <= 3; i++ {
			s.hosts[i].Leave()
			s.kill(i)
		}
		if took := time.Since(began); took > time.Second {
			s.Errorf("stopping took %v", took)
		}
	})
}
