package api_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/wire"
)

func TestExactlyWhatIsAdvertisedIsAdmitted(t *testing.T) {
	run(t, func(r *rig) {
		advertised := map[wire.Kind]bool{}
		for _, served := range ask[*kmsg.ApiVersionsResponse](r, &kmsg.ApiVersionsRequest{}).ApiKeys {
			if newest := kmsg.RequestForKey(served.ApiKey).MaxVersion(); served.MaxVersion > newest {
				r.Errorf("API %d is advertised up to v%d, but kmsg ends at v%d", served.ApiKey, served.MaxVersion, newest)
			}
			for version := served.MinVersion; version <= served.MaxVersion; version++ {
				advertised[wire.Kind{Key: served.ApiKey, Version: version}] = served.ApiKey != 0 || version >= 3
			}
		}
		for key := int16(-1); key <= kmsg.MaxKey+1; key++ {
			for version := int16(-1); version < 25; version++ {
				kind := wire.Kind{Key: key, Version: version}
				_, err := r.client.Admit(kind, 100)
				if want := advertised[kind] || key == kmsg.ApiVersions.Int16(); (err == nil) != want {
					r.Errorf("%+v: %v", kind, err)
				}
			}
		}
	})
}

func TestOnlyProduceMayBeHugeOrRunAhead(t *testing.T) {
	run(t, func(r *rig) {
		for _, served := range ask[*kmsg.ApiVersionsResponse](r, &kmsg.ApiVersionsRequest{}).ApiKeys {
			kind, produce := wire.Kind{Key: served.ApiKey, Version: served.MaxVersion}, served.ApiKey == 0
			if admission, _ := r.client.Admit(kind, 100); admission.RunsAhead != produce {
				r.Errorf("%+v: %+v", kind, admission)
			}
			if _, err := r.client.Admit(kind, 50<<20); (err == nil) != produce {
				r.Errorf("%+v of 50 MiB: %v", kind, err)
			}
		}
	})
}

func TestAMalformedBodyNamesItsAPIAndClient(t *testing.T) {
	run(t, func(r *rig) {
		for name, req := range map[string]kmsg.Request{"Fetch": &kmsg.FetchRequest{Version: 4}, "Metadata": &kmsg.MetadataRequest{Version: 4}} {
			frame := frameOf(req)
			want := name + ` v4 from client "test": malformed request: it is cut short`
			if _, err := r.client.Serve(frame[:len(frame)-1]); err == nil || !strings.Contains(err.Error(), want) {
				r.Errorf("got %v", err)
			}
		}
	})
}
