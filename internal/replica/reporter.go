package replica

import (
	"context"
	"time"

	"github.com/odradek-mq/odradek/internal/controller"
)

const (
	// reportAgain is how long a report is given to show in the metadata.
	reportAgain = 250 * time.Millisecond
	// maxReportTime bounds the wait for the controller to take one report.
	maxReportTime = 5 * time.Second
	// maxReportPartitions bounds a report, which becomes one entry of the metadata log.
	maxReportPartitions = 4096
)

// runReporter tells the controller what the partitions have to say, and says it
// again until they no longer do. A report may be lost or come twice, so only the
// metadata settles it.
func (m *Manager) runReporter(ctx context.Context) {
	var again <-chan time.Time
	unsettled := make(map[*Partition]struct{})
	for {
		var due map[*Partition]struct{}
		select {
		case <-ctx.Done():
			return
		case <-m.reports.wake:
			due = m.reports.take()
		case <-m.wakeReporter:
		case <-again:
			due, unsettled, again = unsettled, make(map[*Partition]struct{}), nil
		}

		report := controller.Report{Disks: m.disksReport()}
		partitions := 0
		for p := range due {
			if partitions == maxReportPartitions {
				m.reports.add(p)
			} else if p.addTo(&report) {
				unsettled[p] = struct{}{}
				partitions++
			}
		}
		if partitions > 0 || report.Disks != nil {
			m.send(ctx, report)
		}
		if again == nil && (len(unsettled) > 0 || report.Disks != nil) {
			again = time.After(reportAgain)
		}
	}
}

func (m *Manager) send(ctx context.Context, report controller.Report) {
	ctx, cancel := context.WithTimeout(ctx, maxReportTime)
	defer cancel()
	report.Sender = m.self()
	if err := m.opts.Cluster.Report(ctx, report); err != nil {
		m.opts.Logger.Debug("cannot report to the controller; trying again", "error", err)
	}
}

func (m *Manager) self() controller.Sender {
	return controller.Sender{Node: m.opts.NodeID, Epoch: m.epoch}
}

// addTo adds what the partition has to say to a report, and says if there was anything.
func (p *Partition) addTo(report *controller.Report) bool {
	id := controller.PartitionID{Topic: p.ID().TopicID, Index: p.ID().Index}
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.role.Load()
	owesDir := p.owesDir(r)
	if owesDir {
		report.Dirs = append(report.Dirs, controller.DirReport{PartitionID: id, Dir: p.log.Dir().ID()})
	}
	if p.log.Dir().Err() != nil {
		return owesDir
	}
	change, changes := p.proposal()
	if changes {
		change.PartitionID = id
		report.ISRs = append(report.ISRs, change)
	}
	if r.owesEnd {
		// With no leader the log stands still. It counts only as far as it is whole.
		end, lost := p.log.FirstLost()
		if !lost {
			end = p.log.End().Offset
		}
		report.Ends = append(report.Ends, controller.EndReport{
			PartitionID: id, LeaderEpoch: r.epoch, Epoch: p.log.EpochAt(end - 1), End: end,
		})
	}
	return p.addResignation(report, id) || changes || owesDir || r.owesEnd
}

// proposal returns the ISR that a leader asks for, if any. p.mu is held.
func (p *Partition) proposal() (change controller.ISRChange, ok bool) {
	if p.lead == nil {
		return change, false
	}
	if change.PartitionEpoch, ok = p.lead.books.Pending(); ok {
		change.ISR, change.Synced = []controller.Sender{p.m.self()}, p.lead.books.Vouches()
		for node, epoch := range p.lead.books.Proposed() {
			change.ISR = append(change.ISR, controller.Sender{Node: node, Epoch: epoch})
		}
	}
	return change, ok
}
