package controller_test

import "github.com/odradek-mq/odradek/internal/controller"

// troubleDisk has a running node's directory fail, return, be replaced or show damage.
func (m *model) troubleDisk(r *replica) {
	switch n := m.random.IntN(4); {
	case !r.up:
	case r.offline && !m.showsFailure(r):
	case r.offline && n > 0:
		m.admit(r)
	case r.offline:
		m.replaceDisk(r)
	case n > 1:
		m.resign(r)
	case m.partition().MinISR == 1:
		m.failDisk(r, r.synced)
	case m.victim == nil:
		m.victim = r
		m.failDisk(r, m.survivors(r))
	}
}

func (m *model) failDisk(r *replica, keep int) {
	r.offline = true
	r.dirsEpoch++
	m.lose("failed disk", r, keep)
}

// showsFailure is what a node waits for before it uses a directory again.
func (m *model) showsFailure(r *replica) bool {
	broker := m.image.Broker(r.Node)
	return broker.DirsEpoch == r.dirsEpoch && broker.IsOffline(r.dir)
}

func (m *model) admit(r *replica) {
	r.offline = false
	r.dirsEpoch++
	r.sync()
	r.learn(m.partition())
	m.seen["return of a disk"]++
}

// replaceDisk spares an only replica, which would start again empty by design.
func (m *model) replaceDisk(r *replica) {
	if len(m.partition().Replicas) == 1 || m.victim != nil && m.victim != r {
		return
	}
	m.victim, m.wiped, r.offline = r, true, false
	r.dir[1]++
	r.dirsEpoch++
	m.lose("replaced disk", r, 0)
	m.reportDisks(r)
	r.learn(m.partition())
	m.seen["replacement of a disk"]++
}

// resign cuts a log anywhere, if the controller lets the replica go.
func (m *model) resign(r *replica) {
	if m.victim != nil {
		return
	}
	report := controller.Report{Sender: r.Sender, Resignations: []controller.Resignation{{PartitionID: m.id, LeaderEpoch: r.view.LeaderEpoch}}}
	if records := controller.Accept(m.image, m.settings, report); len(records) > 0 {
		m.decide("resignation of", r.Node, records)
		m.victim = r
		r.learn(m.partition())
		m.lose("damage", r, m.random.IntN(len(r.log)+1))
		m.seen["resignation"]++
	}
}

func (m *model) reportDisks(r *replica) {
	report := r.report(m.id)
	report.Ends = nil
	m.decide("disks of", r.Node, controller.Accept(m.image, m.settings, report))
}

// restore leaves a node running, unfenced and with its directory online.
func (m *model) restore(r *replica) {
	if m.revive(r); r.offline {
		m.reportDisks(r)
		m.admit(r)
	}
	m.reportDisks(r)
}
