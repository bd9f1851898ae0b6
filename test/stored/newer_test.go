package stored

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/metadata"
)

const newerLevel = uint16(metadata.FormatLevel + 1)

// raised returns a file at the next version, with its checksum right.
func raised(name string, data []byte) []byte {
	data = slices.Clone(data)
	at, _ := versionAt(data, name)
	binary.BigEndian.PutUint16(data[at:], newerLevel)
	switch kindOf(name) {
	case "log", "odradek.manifest":
		sumAfter(data[:26])
	case "odradek.journal*":
		sumBefore(data[:28])
	case "*.idx":
		sumBefore(data[:pageSize])
	default:
		sumAfter(data)
	}
	return data
}

// refuses starts the first node on changed files. It returns the paths that it has changed in turn.
func (f *fixture) refuses(t *testing.T, changes tree, mentions ...string) (changed []string) {
	files := maps.Clone(f.files)
	maps.Copy(files, changes)
	f.with(t, files, nil, func(c *cluster) {
		err := c.start(c.machines[0])
		for _, mention := range mentions {
			if err == nil || !strings.Contains(err.Error(), mention) {
				c.t.Errorf("the start gives %v, want an error with %q", err, mention)
			}
		}
		changed = files.changed(readTree(c.t, c.disk))
	})
	return changed
}

func (f *fixture) refusesUntouched(t *testing.T, changes tree, mentions ...string) {
	if changed := f.refuses(t, changes, mentions...); len(changed) > 0 {
		t.Errorf("the start has changed %q", changed)
	}
}

var isNewer = fmt.Sprint(" has format version ", newerLevel)

// versioned returns the last file of each kind that has a version, on the first node.
func (f *fixture) versioned() map[string]string {
	byKind := map[string]string{}
	for _, name := range f.files.names() {
		if _, ok := versionAt(f.files[name], name); ok && strings.HasPrefix(name, "/1/") && !leftover(name) {
			byKind[kindOf(name)] = name
		}
	}
	return byKind
}

// A later release raises odradek.id before it writes anything newer, and may have got
// no further than one directory.
func TestADirectoryOfALaterReleaseIsRefusedUntouched(t *testing.T) {
	for _, f := range load(t, presentLevel) {
		for kind, name := range f.versioned() {
			t.Run(f.name+"/"+kind, func(t *testing.T) {
				id := name[:len("/1/a/")] + "odradek.id"
				f.refusesUntouched(t, tree{name: raised(name, f.files[name]), id: raised(id, f.files[id])}, id+isNewer)
			})
		}
	}
}

// Raft stores an entry before the node can know what is in it, so odradek.id may be behind.
func TestMetadataOfALaterReleaseIsRefusedUntouched(t *testing.T) {
	const name = "/1/a/quorum/log"
	done := map[string]bool{}
	for _, f := range load(t, presentLevel) {
		data := f.files[name]
		refused := func(what string, edited func() []byte, mention string) {
			if !done[what] {
				done[what] = true
				t.Run(what, func(t *testing.T) { f.refusesUntouched(t, tree{name: edited()}, name, mention) })
			}
		}
		appended := func(item ...byte) func() []byte {
			return func() []byte { return editLog(t, data, func(items [][]byte) [][]byte { return append(items, item) }) }
		}
		// replaced changes the last record of a type, which is in an entry if any is.
		replaced := func(number byte, count int, edit func([]byte) []byte) func() []byte {
			return func() []byte {
				return editMetadata(t, data, func(r metadata.Record) []byte {
					if encode(r)[0] == number {
						if count--; count == 0 {
							return edit(encode(r))
						}
					}
					return encode(r)
				})
			}
		}
		counts := map[byte]int{}
		editMetadata(t, data, func(r metadata.Record) []byte {
			counts[encode(r)[0]]++
			return encode(r)
		})

		refused("the file", func() []byte { return raised(name, data) }, isNewer)
		refused("an item", appended('?'), "tag '?' is unknown")
		for number, count := range counts {
			refused(recordKind(number), replaced(number, count, func(b []byte) []byte {
				return slices.Concat([]byte{b[0], byte(newerLevel)}, b[2:])
			}), fmt.Sprint("is at version ", newerLevel))
			refused("a type of record", replaced(number, count, func(b []byte) []byte { return append(b, 200, 1) }), "type 200 is unknown")
			refused("the cluster's level", replaced(number, count, func(b []byte) []byte {
				return append(b, encode(metadata.FeatureRecord{Name: metadata.FormatFeature, Level: int16(newerLevel)})...)
			}), fmt.Sprint(metadata.FormatFeature, " ", newerLevel))
		}
	}
}

// Only an operator can bring a newer file into a directory that is not, as by moving a partition.
func TestAStrayFileOfALaterReleaseIsNeverMisread(t *testing.T) {
	for _, f := range []*fixture{loadOne(t, presentLevel+"/stopped"), loadOne(t, presentLevel+"/killed")} {
		for kind, name := range f.versioned() {
			t.Run(f.name+"/"+kind, func(t *testing.T) {
				files := maps.Clone(f.files)
				files[name] = raised(name, files[name])
				if kind == "*.idx" || kind == "odradek.scrub" { // which cost nothing to make again
					trial{f, []wound{{flip, []string{name}}}}.run(t, files)
				} else if slices.Contains(f.refuses(t, files, name+isNewer), name) {
					t.Error("the start has changed the file")
				}
			})
		}
	}
}
