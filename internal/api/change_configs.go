package api

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
	"github.com/odradek-mq/odradek/internal/controller"
	"github.com/odradek-mq/odradek/internal/ids"
	"github.com/odradek-mq/odradek/internal/reject"
)

// changeConfigs returns an error or nil for each change. Those to topics, groups
// and brokers that are well formed and allowed go to the controller together.
func (s *Service) changeConfigs(r *Request, changes []controller.ConfigChange, validateOnly bool) []error {
	mentions := make(map[configResource]int)
	for _, change := range changes {
		mentions[configResource{change.Type, change.Name}]++
	}

	errs := make([]error, len(changes))
	var stored []controller.ConfigChange
	var places []int // of stored, in changes
	for i, change := range changes {
		resource := configResource{change.Type, change.Name}
		if mentions[resource] > 1 {
			errs[i] = reject.With(kerr.InvalidRequest, "the request names this resource more than once")
			continue
		}
		if errs[i] = checkEdits(change.Edits); errs[i] != nil {
			continue
		}
		if errs[i] = s.checkAddressee(r, resource); errs[i] != nil {
			continue
		}
		if errs[i] = resource.authorize(r); errs[i] != nil {
			continue
		}
		switch change.Type {
		case kmsg.ConfigResourceTypeBrokerLogger:
			errs[i] = s.changeLoggers(r, change, validateOnly)
		case kmsg.ConfigResourceTypeClientMetrics:
			errs[i] = changeSubscription(change)
		default:
			if errs[i] = s.checkAgainstStatic(r, change); errs[i] == nil {
				stored, places = append(stored, change), append(places, i)
			}
		}
		if errs[i] != nil && !validateOnly {
			s.auditConfigChange(r, change, errs[i])
		}
	}

	before := s.Member.Image()
	ctx, cancel := adminContext(r)
	defer cancel()
	outcomes, err := s.Member.AlterConfigs(ctx, stored, validateOnly)
	if err != nil {
		outcomes = slices.Repeat([]error{err}, len(stored))
	}
	after := s.Member.Image()
	for j, change := range stored {
		if errs[places[j]] = outcomes[j]; validateOnly {
			continue
		}
		if outcomes[j] == nil && !maps.Equal(change.Overrides(before), change.Overrides(after)) {
			s.logConfigChange(r, change)
		}
		s.auditConfigChange(r, change, outcomes[j])
	}
	return errs
}

// checkAddressee has a broker take changes to no broker's settings but its own. A
// controller takes them for any, which reaches one that is down, and as in Kafka it
// has a code of its own for an unknown type.
func (s *Service) checkAddressee(r *Request, resource configResource) error {
	if r.via == controllers {
		if _, err := resource.guard(); err != nil {
			return reject.With(kerr.UnsupportedVersion, "%v", err)
		}
		return nil
	}
	if resource.typ == kmsg.ConfigResourceTypeBroker && resource.name != "" {
		return s.checkOwnName(resource.name)
	}
	return nil
}

// checkAgainstStatic judges a change to one broker's settings together with its
// static ones, which the controller does not know. Where they are not at hand,
// it lets through no new cordon, and leaves it to that node to report a bad store.
func (s *Service) checkAgainstStatic(r *Request, change controller.ConfigChange) error {
	node, _ := change.Node() // the controller reports a bad name
	if node == ids.NoNode || change.Type != kmsg.ConfigResourceTypeBroker {
		return nil
	}
	current := change.Overrides(s.Member.Image())
	overrides, err := config.EditBroker(change.Base(current), change.Edits)
	if err != nil {
		return err
	}
	if r.via != brokers {
		if err := config.CheckNoNewCordon(current, overrides); err != nil || node != s.Settings.NodeID {
			return err
		}
		return s.tryOut(overrides)
	}
	if err := s.Member.Settings().CheckBroker(overrides, false); err != nil {
		return err
	}
	if err := s.Settings.CheckCordon(current, overrides); err != nil {
		return err
	}
	return s.tryOut(overrides)
}

// tryOut opens the key stores and whatever else this broker's new settings name,
// so that it is never left with settings that it cannot put in force.
func (s *Service) tryOut(overrides map[string]string) error {
	if s.Vet == nil {
		return nil
	}
	if err := s.Vet(s.Member.Settings().With(overrides, false)); err != nil {
		return reject.With(kerr.InvalidRequest, "%v", err)
	}
	return nil
}

func checkEdits(edits []config.Edit) error {
	seen := make(map[string]bool)
	for _, edit := range edits {
		if seen[edit.Name] {
			return reject.With(kerr.InvalidRequest, "setting %.100q is named more than once", edit.Name)
		}
		seen[edit.Name] = true
		// An operation crosses to the controller by its name, so one that has none stops here.
		if edit.Op < kmsg.IncrementalAlterConfigOpSet || edit.Op > kmsg.IncrementalAlterConfigOpSubtract {
			return reject.With(kerr.InvalidRequest, "setting %.100q has operation %d; use set (0), delete (1), append (2) or subtract (3)", edit.Name, edit.Op)
		}
		if edit.Value == nil && edit.Op != kmsg.IncrementalAlterConfigOpDelete {
			return reject.With(kerr.InvalidRequest, "setting %.100q is null; give it a value or delete it", edit.Name)
		}
	}
	return nil
}

// changeSubscription judges a change to a client metrics subscription. Only one that
// leaves it with no settings succeeds.
func changeSubscription(change controller.ConfigChange) error {
	if err := checkSubscriptionName(change.Name); err != nil {
		return err
	}
	for _, edit := range change.Edits {
		if edit.Op != kmsg.IncrementalAlterConfigOpDelete {
			return reject.With(kerr.InvalidConfig, "%.100q cannot be honoured: this release collects no client metrics", edit.Name)
		}
	}
	return nil
}

// auditConfigChange writes a line for each edit that was made. It leaves out what may
// be a secret: a broker's values, and all of a change that was refused.
func (s *Service) auditConfigChange(r *Request, change controller.ConfigChange, err error) {
	resource := "Broker:" + change.Name
	guard, _ := configResource{change.Type, change.Name}.guard()
	if guard.Kind != auth.Cluster {
		resource = guard.String()
	} else if change.Type == kmsg.ConfigResourceTypeClientMetrics {
		resource = "ClientMetrics:" + change.Name
	}
	if err != nil {
		s.audit(r, resource, err)
		return
	}
	if change.Replace {
		s.audit(r, resource, nil, "edit", "DELETE_ALL")
	}
	for _, edit := range change.Edits {
		details := []any{"edit", edit.Op, "setting", edit.Name}
		if guard.Kind != auth.Cluster && edit.Op != kmsg.IncrementalAlterConfigOpDelete {
			details = append(details, "value", *edit.Value)
		}
		s.audit(r, resource, nil, details...)
	}
}

// logConfigChange records a committed change, and says which of its settings
// will do nothing. Values stay out of the log, since some are secrets.
func (s *Service) logConfigChange(r *Request, change controller.ConfigChange) {
	notice, source := config.BrokerNotice, "broker "+change.Name
	switch {
	case change.Type == kmsg.ConfigResourceTypeTopic:
		notice, source = config.TopicNotice, "topic "+change.Name
	case change.Type == kmsg.ConfigResourceTypeGroupConfig:
		notice, source = config.GroupNotice, fmt.Sprintf("group %.200s", change.Name)
	case change.Name == "":
		source = "all brokers"
	}
	s.changes.InfoContext(r.Context, "settings altered", "of", source, "client", r.ClientID)
	for _, edit := range change.Edits {
		if edit.Op == kmsg.IncrementalAlterConfigOpDelete {
			continue
		}
		if n, ok := notice(edit.Name, source); ok {
			n.Log(r.Context, s.notices)
		}
	}
}
