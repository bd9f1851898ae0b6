package api_test

import (
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAUserWhoseNameIsNotUTF8IsAnsweredByThatName(t *testing.T) {
	run(t, func(r *rig) {
		// Each of these bytes takes three once it is replaced.
		long := strings.Repeat("\xff", math.MaxInt16)
		resp := ask[*kmsg.AlterUserSCRAMCredentialsResponse](r, &kmsg.AlterUserSCRAMCredentialsRequest{
			Deletions:  []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: long, Mechanism: 1}},
			Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{Name: "ann\xff", Mechanism: 1, Iterations: 4096}},
		})
		if len(resp.Results) != 2 || resp.Results[0].User != long || resp.Results[1].User != "ann\xff" {
			r.Fatalf("the results are %.200v, want one for each name as it was sent", resp.Results)
		}
		r.wantCode(resp.Results[0].ErrorCode, kerr.ResourceNotFound)
		r.wantCode(resp.Results[1].ErrorCode, nil)
	})
}
