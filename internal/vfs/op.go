package vfs

// Op is one operation on a Mem, as Intercept sees it.
type Op struct {
	Kind OpKind
	// Path is the name that the caller gave, cleaned: for a Rename the new one,
	// and for an open file the one it was opened by.
	Path string
}

// OpKind says what an Op does.
type OpKind string

// The kinds of operation. RemoveAll is a series of OpList and OpRemove, Size is
// an OpStat and SendTo a series of OpRead. Close and StartWriteback are none.
const (
	OpCreate   OpKind = "create"
	OpOpen     OpKind = "open"
	OpMkdir    OpKind = "mkdir"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpList     OpKind = "list"
	OpStat     OpKind = "stat"
	OpSyncDir  OpKind = "syncdir"
	OpLock     OpKind = "lock"
	OpSpace    OpKind = "space"
	OpReserve  OpKind = "reserve"
	OpRead     OpKind = "read"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpSync     OpKind = "sync"
)

// Mutates reports whether the operation changes what a crash could leave
// behind, as syncs do.
func (op Op) Mutates() bool {
	switch op.Kind {
	case OpCreate, OpMkdir, OpRename, OpRemove, OpSyncDir, OpReserve, OpWrite, OpTruncate, OpSync:
		return true
	default:
		return false
	}
}

func (op Op) String() string { return string(op.Kind) + " " + op.Path }
