package quota

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/odradek-mq/odradek/internal/auth"
	"github.com/odradek-mq/odradek/internal/config"
)

var window = config.QuotaWindow{Samples: 11, Sample: time.Second}

type table struct{ limits map[Entity]Limits }

func (t *table) Get(e Entity) Limits { return t.limits[e] }
func (t *table) Empty() bool         { return len(t.limits) == 0 }

func managerOf(limits map[Entity]Limits) *Manager {
	t := &table{limits}
	return NewManager(func() Table { return t }, window)
}

func (l *ledger) len() (n int) {
	for i := range l.shards {
		l.shards[i].mu.Lock()
		n += len(l.shards[i].buckets)
		l.shards[i].mu.Unlock()
	}
	return n
}

func TestTheMostSpecificQuotaApplies(t *testing.T) {
	user, id := Named("u"), Named("c")
	order := []Entity{
		{User: user, ClientID: id},
		{User: user, ClientID: Default},
		{User: user},
		{User: Default, ClientID: id},
		{User: Default, ClientID: Default},
		{User: Default},
		{ClientID: id},
		{ClientID: Default},
	}
	limits := map[Entity]Limits{}
	for i, entity := range order {
		limits[entity] = Limits{ProducedBytes: float64(i + 1)}
	}
	limits[order[7]] = Limits{ProducedBytes: 8, FetchedBytes: 99}
	for i, entity := range order {
		got := allowances(&table{limits}, Client{auth.User("u"), "c"})
		if got[ProducedBytes].rate != float64(i+1) || got[FetchedBytes].rate != 99 {
			t.Errorf("with %v as the first: got %+v", entity, got)
		}
		if got := allowances(&table{limits}, Client{auth.Self, "c"}); got != [numKinds]allowance{} {
			t.Errorf("the node itself is held to %+v", got)
		}
		delete(limits, entity)
	}
}

func TestClientsShareAnAccountIfTheyAgreeInItsEntitysParts(t *testing.T) {
	first := Client{auth.User("u"), "c"}
	for entity, want := range map[Entity][2]bool{ // whether another id, and another user, shares it
		{User: Default}:                    {true, false},
		{ClientID: Default}:                {false, true},
		{User: Default, ClientID: Default}: {false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := managerOf(map[Entity]Limits{entity: {ProducedBytes: 1}})
			if got := m.Meter(nil, first).Produced(15); got != 5*time.Second {
				t.Errorf("five bytes above the burst cost %v", got)
			}
			for i, other := range []Client{{first.Principal, "d"}, {auth.User("v"), first.ID}} {
				if shares := m.Meter(nil, other).Produced(1) > 0; shares != want[i] {
					t.Errorf("under %v, %v shares the account: %v", entity, other, shares)
				}
			}
		})
	}
}

func TestAClientUnderItsRateIsNeverHeldAndOneJustOverItNeverForLong(t *testing.T) {
	for perSecond, longest := range map[int]time.Duration{940: 0, 1050: 700 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			meter := managerOf(map[Entity]Limits{{User: Default}: {ProducedBytes: 1000}}).Meter(nil, Client{Principal: auth.Anonymous})
			for i := range 3000 {
				held := meter.Produced(perSecond / 10)
				if held > longest {
					t.Fatalf("at %d bytes a second, request %d is held for %v", perSecond, i, held)
				}
				time.Sleep(max(held, time.Second/10))
			}
		})
	}
}

func TestAccountsAreBoundedAndFreedOnceIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := managerOf(map[Entity]Limits{{ClientID: Default}: {ProducedBytes: 1}})
		debtor := m.Meter(nil, Client{auth.Anonymous, "debtor"})
		debtor.Produced(1000)
		for i := range shards*shardSize + 10_000 {
			m.Meter(nil, Client{auth.Anonymous, fmt.Sprint(i)}).Produced(1)
		}
		if n := m.ledger.len(); n > shards*shardSize {
			t.Errorf("there are %d accounts", n)
		}
		time.Sleep(2 * sweepInterval)
		if debt := debtor.Produced(0); m.ledger.len() != 1 || debt != 1000*time.Second-2*sweepInterval {
			t.Errorf("%d accounts are left, and the debt is %v", m.ledger.len(), debt)
		}
		time.Sleep(1000 * time.Second)
		if m.ledger.len() > 0 || m.ledger.sweeping.Load() {
			t.Error("an idle ledger still has an account or a timer")
		}
	})
}

func TestMutationsAreAdmittedUntilThereIsDebt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quotas, ledger := &table{map[Entity]Limits{{User: Default}: {Mutations: 1}}}, NewMutationLedger(window)
		for i, step := range []struct {
			after time.Duration
			asks  Demand
			want  Grant
		}{
			{0, Demand{Strict: true, Partitions: []int32{10, 21, 1}}, Grant{2, 20 * time.Second}},
			{19 * time.Second, Demand{Strict: true, Partitions: []int32{1}}, Grant{0, time.Second}},
			{time.Second, Demand{Strict: true, Partitions: []int32{5}}, Grant{1, 0}},
			{0, Demand{Partitions: []int32{1, 1}}, Grant{2, 7 * time.Second}},
		} {
			time.Sleep(step.after)
			step.asks.Client.Principal = auth.Anonymous
			if got := ledger.Charge(quotas, step.asks); got != step.want {
				t.Errorf("step %d: got %+v, want %+v", i, got, step.want)
			}
		}
	})
}
