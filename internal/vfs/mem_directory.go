package vfs

// directory is a set of names, as processes see it and as the disk has it.
// Applying all of unsynced to durable gives entries.
type directory struct {
	entries  map[string]*inode
	durable  map[string]*inode
	unsynced []binding
	latest   map[string]*nameChange // the last unsynced change of each name
}

// binding gives a name to a node, or takes it away if node is nil.
type binding struct {
	name   string
	node   *inode
	change *nameChange
}

// nameChange is the unit that survives a power cut or does not. The two bindings
// of a rename share one, which makes it atomic.
//
// Changes are independent, except that those of one name survive in order.
// Otherwise a file could end up with two names, or lose its only one to a file
// that was created after it had moved away, and no file system does that.
type nameChange struct {
	survives bool
	requires []*nameChange
}

func newDirectory() *directory {
	return &directory{
		entries: map[string]*inode{},
		durable: map[string]*inode{},
		latest:  map[string]*nameChange{},
	}
}

// slot is a name in a directory, in use or not.
type slot struct {
	dir  *directory
	name string
}

func (s slot) node() *inode { return s.dir.entries[s.name] }

func (s slot) bind(node *inode, change *nameChange) {
	if previous := s.dir.latest[s.name]; previous != nil {
		change.requires = append(change.requires, previous)
	}
	s.dir.latest[s.name] = change
	b := binding{s.name, node, change}
	b.applyTo(s.dir.entries)
	s.dir.unsynced = append(s.dir.unsynced, b)
}

func (b binding) applyTo(entries map[string]*inode) {
	if b.node == nil {
		delete(entries, b.name)
	} else {
		entries[b.name] = b.node
	}
}

func (c *nameChange) keep() {
	requires := c.requires
	c.survives, c.requires = true, nil
	for _, earlier := range requires {
		earlier.keep()
	}
}

func (d *directory) sync() {
	for _, b := range d.unsynced {
		b.change.keep()
	}
	d.settle()
}

// settle makes the surviving changes durable and forgets the others.
func (d *directory) settle() {
	for _, b := range d.unsynced {
		if b.change.survives {
			b.applyTo(d.durable)
		}
		delete(d.latest, b.name)
	}
	d.unsynced = nil
}
