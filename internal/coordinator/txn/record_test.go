package txn

import (
	"strings"
	"testing"

	"github.com/odradek-mq/odradek/internal/coordinator"
)

func TestARecordThatCannotBeReadSaysWhy(t *testing.T) {
	key, value := encodeKey("x"), encodeValue(identity{}, nil)
	for want, record := range map[string]coordinator.Record{
		"not that of a transactional id": {Key: key[:3], Value: value},
		"cut off":                        {Key: key, Value: value[:9]},
		"version 2":                      {Key: key, Value: append([]byte{0, 2}, value[2:]...)},
		"unknown state 6":                {Key: key, Value: encodeValue(identity{state: CompleteAbort + 1}, nil)},
	} {
		if err := new(machine).Replay(record); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
