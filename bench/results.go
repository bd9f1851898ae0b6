package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// results is all that has been measured, as the -results file keeps it.
type results struct {
	// Figures has, by broker and load and then by figure, a value for each round.
	Figures map[string]map[string][]float64
	// WarmUps are Kafka's, by load.
	WarmUps map[string]warmUp

	inherited map[string]bool // the keys of Figures that came from the file
}

type warmUp struct {
	Took     time.Duration
	Complete bool
}

func newResults() results {
	return results{Figures: map[string]map[string][]float64{}, WarmUps: map[string]warmUp{}, inherited: map[string]bool{}}
}

// loadResults returns none if there is no such file.
func loadResults(path string) (results, error) {
	r := newResults()
	text, err := os.ReadFile(path)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields() // or else some other file would be overwritten
		err = decoder.Decode(&r)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("read the results in %s: %w", path, err)
	}
	for key := range r.Figures {
		r.inherited[key] = true
	}
	return r, nil
}

// save does nothing without a path.
func (r results) save(path string) error {
	text, err := json.Marshal(r)
	if err != nil || path == "" {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}

// drop precedes a measurement, so that no old figure can pass for one that failed.
func (r results) drop(broker, load string) {
	delete(r.Figures, broker+" "+load)
	delete(r.inherited, broker+" "+load)
}

// add records a broker's rounds under a load.
func (r results) add(broker, load string, samples []sample) {
	figures := map[string][]float64{}
	for _, s := range samples {
		for f, value := range s {
			figures[f.String()] = append(figures[f.String()], value)
		}
	}
	r.Figures[broker+" "+load] = figures
}

func (r results) of(broker, load string, f figure) []float64 {
	return r.Figures[broker+" "+load][f.String()]
}
