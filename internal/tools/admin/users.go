package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// scramIterations is the least that brokers take, and Kafka's default.
const scramIterations = 4096

// Mechanisms are those for which a cluster stores passwords.
func Mechanisms() []string { return []string{kadm.ScramSha256.String(), kadm.ScramSha512.String()} }

func mechanismNamed(name string) kadm.ScramMechanism {
	if name == kadm.ScramSha256.String() {
		return kadm.ScramSha256
	}
	return kadm.ScramSha512
}

// User is one whose password the cluster stores.
type User struct {
	Name       string   `json:"name"`
	Mechanisms []string `json:"mechanisms"`
}

// Users returns those that are named, or else all, in order.
func (c *Client) Users(ctx context.Context, names ...string) ([]User, error) {
	// The list is never null: Kafka would not answer that if it refuses it.
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	resp, err := req.RequestWith(ctx, c.kgo)
	if err == nil {
		err = refusedWith(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return nil, err
	}
	users, failures := []User{}, []error{}
	for _, r := range resp.Results {
		if r.ErrorCode == kerr.ResourceNotFound.Code {
			r.ErrorMessage = new(fmt.Sprintf(`there is no user %q; "odradek user list" shows those that there are`, r.User))
		}
		if failures = append(failures, refusedWith(r.ErrorCode, r.ErrorMessage)); r.ErrorCode != 0 {
			continue
		}
		user := User{Name: r.User}
		for _, credential := range r.CredentialInfos {
			user.Mechanisms = append(user.Mechanisms, kadm.ScramMechanism(credential.Mechanism).String())
		}
		slices.Sort(user.Mechanisms)
		users = append(users, user)
	}
	slices.SortFunc(users, func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
	return users, errors.Join(failures...)
}

// SetPassword stores one for each of the user's mechanisms. A request can change only one of them.
func (c *Client) SetPassword(ctx context.Context, user User, password string) error {
	for _, mechanism := range user.Mechanisms {
		upsert := kadm.UpsertSCRAM{User: user.Name, Mechanism: mechanismNamed(mechanism), Iterations: scramIterations, Password: password}
		if err := c.alterUser(ctx, user.Name, nil, []kadm.UpsertSCRAM{upsert}); err != nil {
			return about(err, "set the %s password of %q", mechanism, user.Name)
		}
	}
	return nil
}

// DeleteUser deletes its password for each of its mechanisms.
func (c *Client) DeleteUser(ctx context.Context, user User) error {
	for _, mechanism := range user.Mechanisms {
		if err := c.alterUser(ctx, user.Name, []kadm.DeleteSCRAM{{User: user.Name, Mechanism: mechanismNamed(mechanism)}}, nil); err != nil {
			return about(err, "delete the %s password of %q", mechanism, user.Name)
		}
	}
	return nil
}

func (c *Client) alterUser(ctx context.Context, name string, deletions []kadm.DeleteSCRAM, upserts []kadm.UpsertSCRAM) error {
	all, err := c.kadm.AlterUserSCRAMs(ctx, deletions, upserts)
	return cmp.Or(err, refused(all[name].Err, all[name].ErrMessage))
}
