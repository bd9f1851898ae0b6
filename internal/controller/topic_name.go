package controller

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/reject"
)

const (
	// maxTopicName leaves room for the partition in a 255-byte directory name.
	maxTopicName = 249

	// metadataTopic is what Kafka calls its metadata log.
	metadataTopic = "__cluster_metadata"
)

// CheckUnreserved refuses the one valid name that no topic may be created with.
func CheckUnreserved(name string) error {
	if name == metadataTopic {
		return reject.With(kerr.InvalidRequest, "the topic name %q is reserved for the metadata log", name)
	}
	return nil
}

// CheckTopicName refuses a name that no topic may have. Names become
// directories, so this is also what keeps a client inside the data directory.
func CheckTopicName(name string) error {
	switch {
	case name == "" || name == "." || name == "..":
		return reject.With(kerr.InvalidTopicException, "%q cannot be a topic name", name)
	case len(name) > maxTopicName:
		return reject.With(kerr.InvalidTopicException,
			"topic name %.40q... is %d bytes long; use at most %d", name, len(name), maxTopicName)
	case strings.ContainsFunc(name, isIllegalInName):
		return reject.With(kerr.InvalidTopicException,
			"topic name %q is not valid; use only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func isIllegalInName(r rune) bool {
	legal := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '_' || r == '-'
	return !legal
}
