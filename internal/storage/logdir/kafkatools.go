package logdir

import (
	"bytes"
	"fmt"
	"path/filepath"
	"unicode/utf16"

	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/storage/diskfile"
	"github.com/odradek-mq/odradek/internal/vfs"
)

// propertiesName is the file in which Kafka keeps a directory's identity.
const propertiesName = "meta.properties"

// ShowToKafkaTools copies the identity of the metadata directory to the file in
// which kafka-metadata-quorum.sh add-controller looks for it. It follows Bind.
func (s *Set) ShowToKafkaTools() error {
	d := s.metadata
	text := fmt.Appendf(nil, "# Written by Odradek for Kafka's tools. The broker goes by %s.\n"+
		"version=1\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n",
		identityName, escapeProperty(d.identity.cluster), d.identity.node, ids.FormatUUID(d.ID()))
	path := filepath.Join(d.Path(), propertiesName)
	if old, err := vfs.ReadFile(d.disk, path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return diskfile.ReplacePlain(d.upkeep, path, text)
}

// escapeProperty spells a value as a Java properties file needs it.
func escapeProperty(value string) (escaped []byte) {
	for _, unit := range utf16.Encode([]rune(value)) {
		if unit <= ' ' || unit > '~' || unit == '\\' {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		} else {
			escaped = append(escaped, byte(unit))
		}
	}
	return escaped
}
