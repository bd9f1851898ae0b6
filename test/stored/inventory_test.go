package stored

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/metadata"
)

// varying matches the part of a name that tells files of one kind apart: an offset, a
// partition or an id at its head, and the number of a journal.
var varying = regexp.MustCompile(`^\d{20}(\.[\w-]{22}(?:\.[0-9a-f]{8})?|\.\d+)?|^.*(?:(\.stray|\.odradek-\w+)$)|\.\d$|^.*-\d+$`)

func kindOf(name string) string { return varying.ReplaceAllString(path.Base(name), "*$2") }

// versionAt returns where a file has the two low bytes of its version, if it has one.
func versionAt(data []byte, name string) (position int, ok bool) {
	switch {
	case len(data) < 12 || strings.HasSuffix(name, ".damaged"):
		return 0, false
	case string(data[:2]) == "OD":
		return 4, true
	case string(data[4:6]) == "OD":
		return 10, true
	default:
		return 6, strings.HasSuffix(name, ".idx")
	}
}

// inventory is the kinds of file and of metadata record in some fixtures, each with its
// highest version, or 0 if it has none.
type inventory map[string]int

func recordKind(number byte) string { return fmt.Sprint("metadata record ", number) }

func inventoryOf(t testing.TB, fixtures []*fixture) inventory {
	found := inventory{}
	note := func(kind string, version int) { found[kind] = max(found[kind], version) }
	for _, f := range fixtures {
		for name, data := range f.files {
			if strings.Count(strings.TrimSuffix(name, "/"), "/") < 3 { // a node's, or a log directory
				continue
			}
			note(kindOf(name), 0)
			if at, ok := versionAt(data, name); ok {
				note(kindOf(name), int(binary.BigEndian.Uint16(data[at:])))
			}
		}
		for _, name := range f.files.matching("/*/*/quorum/log") {
			editMetadata(t, f.files[name], func(r metadata.Record) []byte {
				encoded := encode(r)
				note(recordKind(encoded[0]), int(encoded[1]))
				return encoded
			})
		}
	}
	return found
}

func TestEveryTypeOfMetadataRecordIsInAFixture(t *testing.T) {
	found, known := inventoryOf(t, load(t, presentLevel)), 0
	for number := range 256 {
		err := metadata.Decode([]byte{byte(number), 1}, func(metadata.Record) error { return nil })
		if err != nil && strings.Contains(err.Error(), fmt.Sprintf("type %d is unknown", number)) {
			continue
		}
		if known++; found[recordKind(byte(number))] == 0 {
			t.Errorf("no fixture has a record of type %d; have a scene write one", number)
		}
	}
	if known == 0 {
		t.Error("no type of record is known")
	}
}

// fileName matches the literals from which the broker makes the names of its files.
var fileName = regexp.MustCompile(`"(\.[a-z][a-z-]+|odradek\.[a-z]+)(?:\.%d)?"`)

func TestEveryKindOfFileIsInAFixture(t *testing.T) {
	kinds, literals := strings.Join(slices.Collect(maps.Keys(inventoryOf(t, load(t, presentLevel)))), ".\n")+".", 0
	for _, dir := range []string{"storage", "quorum", "membership", "replica", "coordinator", "node"} {
		must(t, filepath.WalkDir("../../internal/"+dir, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			source, err := os.ReadFile(name)
			for _, match := range fileName.FindAllStringSubmatch(string(source), -1) {
				if literals++; !strings.Contains(kinds, match[1]+".") && !strings.Contains(kinds, match[1]+"*") {
					t.Errorf("%s names a file with %q, which no fixture has; have a scene leave one", name, match[1])
				}
			}
			return err
		}))
	}
	if literals == 0 {
		t.Error("the source names no file")
	}
}

// An earlier release looks at odradek.id alone before it writes.
func TestNothingIsNewerThanItsDirectorySays(t *testing.T) {
	levels, err := filepath.Glob("testdata/format-*")
	must(t, err)
	for _, dir := range levels {
		found := inventoryOf(t, load(t, dir))
		level := found["odradek.id"]
		if dir != fmt.Sprint("testdata/format-", level) {
			t.Errorf("odradek.id in %s has version %d", dir, level)
		}
		for kind, version := range found {
			if version > level {
				t.Errorf("%s has version %d in %s", kind, version, dir)
			}
		}
	}
}
