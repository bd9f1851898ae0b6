package api

import (
	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/wire/private"
)

func (s *Service) listClients(r *Request, _ *private.ListClientsRequest) *private.ListClientsResponse {
	if err := r.Authorize(auth.ClusterName); err != nil {
		return &private.ListClientsResponse{Outcome: outcomeOf(err)}
	}
	resp := new(private.ListClientsResponse)
	for _, conn := range s.Clients() {
		facts, traffic := conn.Facts(), conn.Traffic()
		resp.Clients = append(resp.Clients, private.Client{
			Listener: conn.Listener, Address: conn.Address, Principal: string(conn.Caller.Principal),
			ClientID: facts.ClientID, Software: facts.Software, Version: facts.Version, SinceMillis: conn.Since.UnixMilli(),
			Requests: traffic.Requests, BytesIn: traffic.Received, BytesOut: traffic.Sent,
			Errors: facts.Errors, LastErrorAPI: facts.LastError.API.Int16(), LastErrorCode: facts.LastError.Code,
		})
	}
	return resp
}
