package conformance

// consumerHistory is consumer groups in several states, which must ride through restarts.
type consumerHistory struct {
	orders            topic
	giver, taker      *consumer // in the middle of a revocation
	moving            holding
	paused, matcher   *consumer
	guest             *guest
	host              *consumer
	emptied, deleted  *consumerGroup
	groups            []*consumerGroup
	descriptionOfEach []consumerGroupView
}

func (c *client) makeConsumerHistory() *consumerHistory {
	h := &consumerHistory{}
	h.giver, h.orders = c.soleConsumer(4)
	h.taker = h.giver.g.consumer(h.orders)
	h.moving = h.giver.challenge(h.taker)
	h.giver.g.configure(beatKey + "=7000")
	c.commit(h.giver.committerIn(h.giver.epoch), h.orders.partition(0).committedAt(11))

	static := c.newConsumerGroup()
	h.matcher = static.consumer().matching(h.orders.name).preferring("range").join()
	static.converge(h.orders.first(4))
	h.paused = static.consumer(h.orders).static("a")
	h.paused.profile.RackID = new("attic")
	h.paused.join()
	static.converge(h.orders.first(4))
	h.paused.leave(pauseEpoch)

	h.guest, h.host = c.mixed()
	h.emptied, h.deleted = c.newConsumerGroup(), c.newConsumerGroup()
	h.emptied.consumer(h.orders).join().leave(leaveEpoch)
	h.deleted.consumer(h.orders).join().leave(leaveEpoch)
	h.deleted.expectDeletion(none)

	h.groups = list(h.giver.g, static, h.host.g, h.emptied)
	for _, g := range h.groups {
		h.descriptionOfEach = append(h.descriptionOfEach, g.described())
	}
	return h
}

// reconnect moves the groups to a connection to the restarted broker.
func (h *consumerHistory) reconnect(c *client) {
	h.guest.client = c
	for _, g := range append(list(h.deleted), h.groups...) {
		g.c = c
		c.awaitCoordinator(g.id)
	}
}

func (h *consumerHistory) check(c *client) {
	h.reconnect(c)
	for i, g := range h.groups {
		expectAnyOrder(c, g.lookUp(), descriptions(h.descriptionOfEach[i]))
	}
	h.deleted.expectAbsent()
	equal(c, "offset", c.committed(h.giver.g.id, h.orders.partition(0)), 11)
	equal(c, "the classic member's Heartbeat error", h.guest.heartbeat(), none)
	for _, m := range list(h.giver, h.taker, h.matcher, h.host) {
		want := m.accepted()
		if m.g == h.giver.g {
			want.HeartbeatIntervalMillis = 7000
		}
		expect(c, m.idle(), want)
	}
}

// resume finishes what the groups were doing before the first restart.
func (h *consumerHistory) resume(c *client) {
	h.reconnect(c)
	h.giver.beat()
	equal(c, "the partitions that were being revoked", c.assignedBy(h.taker.beat()), h.moving)
	heir := h.paused.g.consumer(h.orders).static("a").join()
	equal(c, "the paused member's partitions", heir.assigned, h.paused.assigned)
	heir.g.expectState("Stable", h.paused.epoch)
	h.host.leave(leaveEpoch)
	equal(c, "leader after the downgrade", h.guest.join().LeaderID, h.guest.id)
}
