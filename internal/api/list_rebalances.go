package api

import "github.com/odradek-mq/odradek/internal/wire/private"

func (s *Service) listRebalances(r *Request, req *private.ListRebalancesRequest) *private.ListRebalancesResponse {
	if err := r.Authorize(req.Group); err != nil {
		return &private.ListRebalancesResponse{Outcome: outcomeOf(err)}
	}
	rebalances, err := s.Groups.Rebalances(req.Group).Wait(r.Context)
	resp := &private.ListRebalancesResponse{Outcome: outcomeOf(err)}
	for _, rebalance := range rebalances {
		resp.Rebalances = append(resp.Rebalances, private.Rebalance(rebalance))
	}
	return resp
}
