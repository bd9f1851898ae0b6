package controller

import (
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/metadata"
)

// Found returns the first records of a cluster.
func Found(clusterID string, founder ids.RaftID) []metadata.Record {
	records := []metadata.Record{metadata.ClusterRecord{ID: clusterID, Founder: founder}}
	for _, feature := range metadata.SupportedFeatures() {
		records = append(records, metadata.FeatureRecord{Name: feature.Name, Level: feature.Max})
	}
	return records
}

// Reconcile is a new controller's first decision. Its static settings may differ
// from the last one's, and with them the minimum ISR and which elections are due.
func Reconcile(image *metadata.Image, settings *config.Live) []metadata.Record {
	d := newDecision(image, settings)
	d.reviseAll(nil)
	return d.records
}
