package process

import "testing"

func TestNoAddressIsHandedOutTwice(t *testing.T) {
	seen := map[string]bool{}
	for range 500 {
		addrs, err := FreeAddrs(1)
		if err != nil || seen[addrs[0]] {
			t.Fatalf("after %d it gives %v, %v", len(seen), addrs, err)
		}
		seen[addrs[0]] = true
	}
}
