package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// quorumOf makes members 1, 2, ... from words. Each begins with V for a voter or L for a
// learner; then come +, - or n for its seat, b for no controller role, x for down, 5 for wanting five.
func quorumOf(t *testing.T, words string) (_ *metadata.Image, ready func(*metadata.Member) bool) {
	var records []metadata.Record
	list := strings.Fields(words)
	for i, word := range list {
		member := memberAt(ids.NodeID(i + 1))
		member.Voter, member.Controller = word[0] == 'V', !strings.Contains(word, "b")
		switch {
		case strings.Contains(word, "+"):
			member.Seat = metadata.SeatAlways
		case strings.Contains(word, "-"):
			member.Seat = metadata.SeatRemoved
		case strings.Contains(word, "n"):
			member.Seat = metadata.SeatNever
		case strings.Contains(word, "5"):
			member.WantedVoters = 5
		}
		records = append(records, metadata.MemberRecord{Member: member})
	}
	return withMembers(t, new(metadata.Image), records...), func(m *metadata.Member) bool { return !strings.Contains(list[m.Node-1], "x") }
}

func memberAt(node ids.NodeID) metadata.Member {
	return metadata.Member{
		RaftID: ids.RaftID(node), Node: node, Dir: ids.DirID{byte(node)}, Endpoint: metadata.Endpoint{Port: int32(node)},
		Controller: true, WantedVoters: controller.DefaultVoters,
	}
}

func withMembers(t *testing.T, image *metadata.Image, records ...metadata.Record) *metadata.Image {
	change, err := image.Apply(records...)
	if err != nil {
		t.Fatal(err)
	}
	return change.After
}

func TestWhoComesToVote(t *testing.T) {
	for members, want := range map[string]string{
		"V L":          "",
		"V L Lx":       "",
		"V L Lb":       "",
		"V L L-":       "",
		"V L L L":      "+2 +3",
		"V V Lx L":     "+4",
		"V V Vx L":     "",
		"V L+":         "+2",
		"V V V L+":     "+4",
		"V5 L L L L L": "+2 +3 +4 +5",
		"V V Vb L":     "-3 +4",
		"V Vx Vb":      "",
		"Vb":           "",
	} {
		image, ready := quorumOf(t, members)
		var got []string
		for member, due := controller.Reseat(image, ready); due; member, due = controller.Reseat(image, ready) {
			got = append(got, fmt.Sprint(map[bool]string{true: "+", false: "-"}[member.Voter], member.Node))
			image = withMembers(t, image, metadata.MemberRecord{Member: member})
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestWhatAStartingNodeBecomes(t *testing.T) {
	image, alive := quorumOf(t, "V V+x V L- Ln")
	for name, test := range map[string]struct {
		raft       ids.RaftID
		node, port ids.NodeID
		want       string
		err        error
	}{
		"unchanged":                  {raft: 1, node: -1, port: 1, want: "node 1"},
		"moved":                      {raft: 3, node: 3, port: 9, want: "node 3 voter true seat 0"},
		"removed by an operator":     {raft: 4, node: 4, port: 9, want: "node 4 voter false seat 3"},
		"now let in by its settings": {raft: 5, node: 5, port: 5, want: "node 5 voter false seat 0"},
		"new":                        {raft: 9, node: -1, port: 9, want: "node 6 voter false seat 0"},
		"new with an id":             {raft: 9, node: 0, port: 9, want: "node 0 voter false seat 0"},
		"wiped":                      {raft: 9, node: 2, port: 9, want: "node 2 voter false seat 1"},
		"wiped, known by its port":   {raft: 9, node: -1, port: 2, want: "node 2 voter false seat 1"},
		"a duplicate":                {raft: 9, node: 3, port: 9, err: controller.ErrNodeInUse},
		"renamed":                    {raft: 1, node: 7, port: 1, err: kerr.InvalidRequest},
	} {
		applicant := memberAt(test.port)
		applicant.RaftID, applicant.Node = test.raft, test.node
		records, node, err := controller.Join(image, applicant, func(m *metadata.Member) bool { return !alive(m) })
		got := fmt.Sprint("node ", node)
		if len(records) > 0 {
			member := withMembers(t, image, records...).MemberByRaftID(test.raft)
			got += fmt.Sprintf(" voter %t seat %d", member.Voter, member.Seat)
		}
		if !errors.Is(err, test.err) || err == nil && got != test.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestWhichVotersMayBeAddedAndRemoved(t *testing.T) {
	add, remove := controller.AddVoter, controller.RemoveVoter
	for _, test := range []struct {
		change  func(*metadata.Image, ids.NodeID, ids.DirID, func(*metadata.Member) bool) ([]metadata.Record, error)
		members string
		dir     byte
		err     error
	}{
		{add, "L- V", 1, nil},
		{add, "V V", 1, kerr.DuplicateVoter},
		{add, "Lx V", 1, kerr.RequestTimedOut},
		{add, "L V", 2, kerr.RequestTimedOut},
		{add, "Lb V", 1, kerr.InvalidRequest},
		{remove, "Vx V V", 1, nil},
		{remove, "V V V L", 1, nil},
		{remove, "V V Vx", 1, kerr.InvalidRequest},
		{remove, "V L", 1, kerr.VoterNotFound},
		{remove, "L V", 1, kerr.VoterNotFound},
		{remove, "V V", 2, kerr.VoterNotFound},
	} {
		image, ready := quorumOf(t, test.members)
		records, err := test.change(image, 1, ids.DirID{test.dir}, ready)
		after := withMembers(t, image, records...)
		next, due := controller.Reseat(after, ready)
		if changed := after.Member(1).Voter != image.Member(1).Voter; !errors.Is(err, test.err) || changed != (err == nil) || due && next.Node == 1 {
			t.Errorf("%s: got %v; changed: %t; next is %+v", test.members, err, changed, next)
		}
	}
}
