package controller_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
	"github.com/odradek-mq/odradek/internal/reject"
)

// describe gives the replicas, then leader@epoch, and then the lists that are not empty.
func describe(p metadata.Partition) string {
	var replicas []ids.NodeID
	for _, replica := range p.Replicas {
		replicas = append(replicas, replica.Node)
	}
	var last []string
	for _, c := range p.LastELR {
		text := fmt.Sprint(c.Node)
		if c.End != ids.NoOffset {
			text += fmt.Sprintf("(%d:%d)", c.Epoch, c.End)
		}
		last = append(last, text)
	}
	leader := strings.Replace(fmt.Sprintf("%d@%d", p.Leader, p.LeaderEpoch), "-1", "none", 1)
	text := fmt.Sprintf("%s %s min=%d", commas(replicas), leader, p.MinISR)
	if p.Lowering {
		text += "->1"
	}
	list := func(name, items string) {
		if items != "" {
			text += " " + name + "=" + items
		}
	}
	list("isr", commas(p.ISR))
	list("elr", commas(p.ELR))
	list("last", commas(last))
	if p.Move != nil {
		list("add", commas(p.Move.Adding))
		list("remove", commas(p.Move.Removing))
	}
	return text
}

func commas[T any](items []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", ",")
}

// script drives the one partition of the topic "t", on the brokers 1 to 6.
type script struct{ *cluster }

func newScript(t *testing.T, replicas string) script {
	t.Helper()
	s := script{newCluster(t, 6, 0)}
	row := []int32{0}
	for _, node := range s.nodes(replicas) {
		row = append(row, int32(node))
	}
	s.mustCreate(assigned("t", row))
	return s
}

// runScripts runs transcripts. The first line of each gives the replicas. The others
// have steps, then "=>" and the partition or the error that the steps must lead to.
func runScripts(t *testing.T, scripts map[string]string) {
	t.Helper()
	for name, text := range scripts {
		t.Run(name, func(t *testing.T) {
			lines := strings.Split(strings.TrimSpace(text), "\n")
			s := newScript(t, lines[0])
			for _, line := range lines[1:] {
				steps, want, _ := strings.Cut(line, "=>")
				if got := s.run(steps); got != strings.TrimSpace(want) {
					t.Fatalf("after %q\n got %s\nwant%s", strings.TrimSpace(steps), got, want)
				}
			}
		})
	}
}

func (s script) run(steps string) string {
	for step := range strings.SplitSeq(steps, ";") {
		verb, args, _ := strings.Cut(strings.TrimSpace(step), " ")
		if err := s.step(verb, args); err != nil {
			return kerr.TypedErrorForCode(reject.Code(err)).Message
		}
	}
	_, p := s.first()
	return describe(p)
}

func (s script) step(verb, args string) error {
	id, p := s.first()
	name := controller.NamedPartition{Topic: "t"}
	switch verb {
	case "isr": // the leader proposes it
		change := controller.ISRChange{PartitionID: id, PartitionEpoch: p.PartitionEpoch}
		for _, node := range s.nodes(args) {
			change.ISR = append(change.ISR, s.sender(node))
		}
		s.accept(controller.Report{Sender: s.sender(p.Leader), ISRs: []controller.ISRChange{change}})
	case "synced": // the leader says so of its ISR
		change := controller.ISRChange{PartitionID: id, PartitionEpoch: p.PartitionEpoch, Synced: true}
		for _, node := range p.ISR {
			change.ISR = append(change.ISR, s.sender(node))
		}
		s.accept(controller.Report{Sender: s.sender(p.Leader), ISRs: []controller.ISRChange{change}})
	case "end": // NODE EPOCH:OFFSET
		var node ids.NodeID
		report := controller.EndReport{PartitionID: id, LeaderEpoch: p.LeaderEpoch}
		if _, err := fmt.Sscanf(args, "%d %d:%d", &node, &report.Epoch, &report.End); err != nil {
			s.Fatal(err)
		}
		s.accept(controller.Report{Sender: s.sender(node), Ends: []controller.EndReport{report}})
	case "dir": // NODE DISK, where the disk is its own, its spare or one that is gone
		node, disk, _ := strings.Cut(args, " ")
		n := s.nodes(node)[0]
		s.reportDir(n, map[string]ids.DirID{"own": {byte(n)}, "spare": spareDir(n), "gone": {0xdd}}[disk])
	case "move", "same-size-move", "cancel":
		list := []controller.Reassignment{{NamedPartition: name, Replicas: s.nodes(args)}}
		records, errs, _ := controller.Reassign(s.image, s.settings, list, verb == "move")
		s.commit(records...)
		return errs[0]
	case "elect": // preferred or unclean
		records, elections, _ := controller.ElectLeaders(s.image, s.settings, args == "unclean", []controller.NamedPartition{name})
		s.commit(records...)
		return elections[0].Err
	case "salvage":
		s.salvage(s.nodes(args))
	case "topic":
		return s.alter(ofTopic("t", args))
	case "cluster":
		return s.alter(ofBroker("", args))
	default:
		for _, node := range s.nodes(args) {
			if err := s.brokerStep(verb, node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s script) brokerStep(verb string, node ids.NodeID) (err error) {
	var records []metadata.Record
	dirs := []ids.DirID{{byte(node)}}
	switch verb {
	case "fence":
		records = controller.Fence(s.image, s.settings, node)
	case "drain", "undrain":
		return s.alter(ofBroker(fmt.Sprint(node), fmt.Sprint("leadership.drained=", verb == "drain")))
	case "unfence":
		records = controller.Unfence(s.image, s.settings, node)
	case "stop":
		records = controller.ShutDown(s.image, s.settings, s.sender(node))
	case "unregister":
		records, err = controller.Unregister(s.image, s.settings, node)
	case "restart": // after a clean stop
		s.register(controller.Registration{Node: node, Dirs: dirs, CleanEpoch: s.sender(node).Epoch})
	case "recover": // after a crash
		s.register(controller.Registration{Node: node, Dirs: dirs})
	case "wipe":
		s.register(controller.Registration{Node: node, Dirs: []ids.DirID{{0xff, byte(node)}}})
	case "resign":
		id, p := s.first()
		s.accept(controller.Report{Sender: s.sender(node), Resignations: []controller.Resignation{{PartitionID: id, LeaderEpoch: p.LeaderEpoch}}})
	default:
		s.diskStep(verb, node)
	}
	s.commit(records...)
	return err
}

func (s script) accept(r controller.Report) { s.commit(controller.Accept(s.image, s.settings, r)...) }

func (s script) alter(change controller.ConfigChange) error {
	records, errs, _ := controller.AlterConfigs(s.image, s.settings, []controller.ConfigChange{change})
	s.commit(records...)
	return errs[0]
}

func (s script) nodes(list string) (nodes []ids.NodeID) {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		node, err := strconv.Atoi(text)
		if err != nil {
			s.Fatal(err)
		}
		nodes = append(nodes, ids.NodeID(node))
	}
	return nodes
}
