package rpc

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/odradek-mq/odradek/internal/peer"
)

// connect returns a running Client whose calls go to begin, and what ends the serving.
func connect(t *testing.T, begin func(int) Pending[int]) (*Client[int, int], context.CancelFunc) {
	t.Helper()
	serving, stop := context.WithCancel(t.Context())
	dial := func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go peer.Serve(serving, far, func(ctx context.Context, call *peer.Call) { //nolint:errcheck // the client sees it
			if conn, err := call.Accept(nil); err == nil {
				_ = Serve(ctx, conn, begin)
			}
		})
		return near, nil
	}
	conn, err := peer.Dial(t.Context(), dial, "a:1", peer.Transactions, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	client := NewClient[int, int](conn)
	go client.Run(t.Context())
	return client, stop
}

func never(int) Pending[int] {
	return func(ctx context.Context) int { <-ctx.Done(); return 0 }
}

func TestCallsTakeEffectInOrderAndOneThatWaitsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun []int
		release := make(chan struct{})
		client, _ := connect(t, func(n int) Pending[int] {
			begun = append(begun, n)
			return func(context.Context) int {
				if n == 1 {
					<-release
				}
				return -n
			}
		})
		answers := make(chan int, 3)
		for n := 1; n <= 3; n++ {
			go func() {
				answer, err := client.Call(t.Context(), n)
				if err != nil || answer != -n {
					t.Errorf("call %d got %d, %v", n, answer, err)
				}
				answers <- n
			}()
			synctest.Wait()
		}
		close(release)
		if order := []int{<-answers, <-answers, <-answers}; !slices.Equal(order, []int{2, 3, 1}) || !slices.Equal(begun, []int{1, 2, 3}) {
			t.Errorf("begun in the order %v, answered in %v", begun, order)
		}
	})
}

func TestACallThatIsNeverAnsweredBreaksTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := connect(t, never)
		for range 2 {
			if _, err := client.Call(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "no answer") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestACallerThatGivesUpLeavesTheStreamToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, giveUp := context.WithCancel(t.Context())
		late := make(chan struct{})
		client, _ := connect(t, func(n int) Pending[int] {
			giveUp()
			return func(context.Context) int { <-late; return n }
		})
		if _, err := client.Call(ctx, 1); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		close(late)
		if answer, err := client.Call(t.Context(), 2); answer != 2 || err != nil {
			t.Errorf("the next call got %d, %v", answer, err)
		}
	})
}

func TestAServerThatStopsFailsTheCallsThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan struct{})
		defer close(finish)
		client, stop := connect(t, func(int) Pending[int] {
			return func(context.Context) int { <-finish; return 0 }
		})
		go func() { synctest.Wait(); stop() }()
		if _, err := client.Call(t.Context(), 1); err == nil || strings.Contains(err.Error(), "no answer") {
			t.Errorf("got %v", err)
		}
	})
}
