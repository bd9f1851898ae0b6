package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

const passwordHelp = `It is asked for at a terminal, and is otherwise the first line of the standard input.`

func userCommand() *cobra.Command {
	return family("user", "List, create and delete the users who log in with SCRAM",
		userListCommand(), userCreateCommand(), userPasswordCommand(), userDeleteCommand())
}

func userListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the users that the cluster stores", Example: "  odradek user list"}
	return remote(cmd, func(s *session, _ []string) error {
		users, err := s.Users(s.ctx)
		if err != nil {
			return err
		}
		return s.show(users, func() {
			table(s.out, "USER MECHANISMS", users, func(u admin.User) []any { return []any{u.Name, u.Mechanisms} })
		})
	}).cmd
}

func userCreateCommand() *cobra.Command {
	var only string
	cmd := &cobra.Command{
		Use:     "create USER",
		Short:   "Create a user",
		Long:    "Create a user with a password.\n" + passwordHelp,
		Example: "  odradek user create alice\n  odradek user create alice < password.txt",
	}
	choiceFlag(cmd, &only, "mechanism", "only for `NAME`, SCRAM-SHA-256 or SCRAM-SHA-512 (default: both)", admin.Mechanisms()...)
	return remote(cmd, func(s *session, args []string) error {
		if _, err := s.Users(s.ctx, args[0]); err == nil {
			return fmt.Errorf(`the user %q exists; "odradek user password" changes its password`, args[0])
		} else if !errors.Is(err, kerr.ResourceNotFound) {
			return err
		}
		user := admin.User{Name: args[0], Mechanisms: admin.Mechanisms()}
		if only != "" {
			user.Mechanisms = []string{only}
		}
		return setPassword(s, user, "Created the user %s.")
	}).cmd
}

func userPasswordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "password USER",
		Short:   "Change a user's password",
		Long:    "Change a user's password. Connections that have logged in stay open.\n" + passwordHelp,
		Example: "  odradek user password alice",
	}
	return remote(cmd, func(s *session, args []string) error {
		users, err := s.Users(s.ctx, args[0])
		if err != nil || len(users) == 0 {
			return err
		}
		return setPassword(s, users[0], "Changed the password of %s.")
	}).cmd
}

func setPassword(s *session, user admin.User, done string) error {
	password, err := newPassword(s, user.Name)
	if err != nil {
		return err
	} else if password == "" {
		return mistakef("the password is empty; type it at a terminal, or give it on the standard input")
	}
	if err := s.SetPassword(s.ctx, user, password); err != nil {
		return err
	}
	return s.show(user, func() { s.say(done, user.Name) })
}

func newPassword(s *session, user string) (string, error) {
	if !s.interactive() {
		lines, failure := readLines(os.Stdin)
		line, _ := nextLine(s.ctx, lines, nil)
		return string(line), errors.Join(failure(1), context.Cause(s.ctx))
	}
	password, err := s.askSecret(fmt.Sprintf("New password for %s: ", user))
	if err != nil {
		return "", err
	}
	again, err := s.askSecret("Once more: ")
	if err == nil && again != password {
		err = errors.New("the two differ; nothing was changed")
	}
	return password, err
}

func userDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete USER...",
		Short:   "Delete users",
		Long:    "Delete users. Their ACLs and quotas stay, and so do connections that have logged in.",
		Example: "  odradek user delete alice",
	}
	yesFlag(cmd)
	return remote(cmd, func(s *session, names []string) error {
		users, err := s.Users(s.ctx, names...)
		if err != nil {
			return err
		}
		if err := s.confirm("delete %s (%s)", count(len(names), "user"), admin.Some(names)); err != nil {
			return err
		}
		return each(s, users, func(u admin.User) (string, error) { return u.Name, s.DeleteUser(s.ctx, u) },
			func(name string) string { return "Deleted the user " + name + "." })
	}).cmd
}
