package private

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListClientsRequest asks a node about the clients that are connected to it.
type ListClientsRequest struct{ versioned }

// ListClientsResponse has the connections in no order.
type ListClientsResponse struct {
	versioned
	Outcome
	Clients []Client
}

// Client is one connection, with its counts since it was made.
type Client struct {
	Listener, Address, Principal, ClientID string
	// Software and its Version are empty unless the client has given them.
	Software, Version string
	SinceMillis       int64

	Requests, BytesIn, BytesOut int64
	// Errors counts the replies that had an error code. The last was to LastErrorAPI.
	Errors                      int64
	LastErrorAPI, LastErrorCode int16
}

func (*ListClientsRequest) Key() int16                  { return ListClients.Int16() }
func (*ListClientsRequest) ResponseKind() kmsg.Response { return new(ListClientsResponse) }
func (*ListClientsRequest) AppendTo(b []byte) []byte    { return b }
func (*ListClientsRequest) ReadFrom([]byte) error       { return nil }

func (*ListClientsResponse) Key() int16                { return ListClients.Int16() }
func (*ListClientsResponse) RequestKind() kmsg.Request { return new(ListClientsRequest) }

func (m *ListClientsResponse) AppendTo(b []byte) []byte {
	return appendArray(m.appendTo(b), m.Clients, Client.appendTo)
}

func (m *ListClientsResponse) ReadFrom(b []byte) error {
	r := &kbin.Reader{Src: b}
	m.Outcome, m.Clients = readOutcome(r), readArray(r, readClient)
	return r.Complete()
}

func (c Client) appendTo(b []byte) []byte {
	for _, text := range []string{c.Listener, c.Address, c.Principal, c.ClientID, c.Software, c.Version} {
		b = appendText(b, text)
	}
	for _, n := range []int64{c.SinceMillis, c.Requests, c.BytesIn, c.BytesOut, c.Errors} {
		b = kbin.AppendInt64(b, n)
	}
	return kbin.AppendInt16(kbin.AppendInt16(b, c.LastErrorAPI), c.LastErrorCode)
}

func readClient(r *kbin.Reader) Client {
	return Client{
		Listener: readText(r), Address: readText(r), Principal: readText(r), ClientID: readText(r), Software: readText(r), Version: readText(r),
		SinceMillis: r.Int64(), Requests: r.Int64(), BytesIn: r.Int64(), BytesOut: r.Int64(), Errors: r.Int64(),
		LastErrorAPI: r.Int16(), LastErrorCode: r.Int16(),
	}
}
