package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/odradek-mq/odradek/internal/tools/admin"
)

func aclCommand() *cobra.Command {
	return family("acl", "List, create and delete the rules of who may do what", aclListCommand(), aclCreateCommand(), aclDeleteCommand())
}

func showACLs(s *session, acls []admin.ACL) error {
	return s.show(acls, func() {
		table(s.out, "PERMISSION PRINCIPAL HOST OPERATION TYPE PATTERN NAME", acls, func(a admin.ACL) []any {
			return []any{a.Permission, a.Principal, a.Host, a.Operation, a.Type, a.Pattern, a.Name}
		})
	})
}

func matchingACLs(s *session, f *aclFlags) ([]admin.ACL, error) {
	acls, err := s.ACLs(s.ctx)
	return slices.DeleteFunc(acls, func(a admin.ACL) bool { return !f.matches(a) }), err
}

func aclListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List ACLs",
		Long: `List the ACLs, or those that the flags match. A resource matches each ACL that applies
to it: by its name, by a prefix or by *.`,
		Example: "  odradek acl list\n  odradek acl list --user alice --topic orders",
	}
	f := addACLFlags(cmd)
	f.applying = true
	return remote(cmd, func(s *session, _ []string) error {
		acls, err := matchingACLs(s, f)
		if err != nil {
			return err
		}
		return showACLs(s, acls)
	}).cmd
}

func aclCreateCommand() *cobra.Command {
	var acls []admin.ACL
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Allow or deny operations",
		Long: `Allow users some operations on some resources, or with --deny forbid them, which wins.

--producer is write, describe and create on the topics, and write and describe on the
transactional ids. --consumer is read and describe on the topics, and read on the groups.`,
		Example: `  odradek acl create --user alice --producer --topic orders
  odradek acl create --user bob --consumer --topic orders --group billing
  odradek acl create --user '*' --deny --operation delete --topic prod- --prefixed`,
	}
	f := addACLFlags(cmd)
	cmd.Flags().BoolVar(&f.producer, "producer", false, "all that it takes to write")
	cmd.Flags().BoolVar(&f.consumer, "consumer", false, "all that it takes to read in a group")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		acls, err = f.expand()
		return err
	}
	yesFlag(cmd)
	return remote(cmd, func(s *session, _ []string) error {
		if acls[0].Permission == kmsg.ACLPermissionTypeDeny {
			if err := s.confirm("deny %s, whatever other ACLs allow", count(len(acls), "right")); err != nil {
				return err
			}
		}
		made, err := s.CreateACLs(s.ctx, acls)
		if len(made) == 0 {
			return err
		}
		return errors.Join(err, showACLs(s, made))
	}).cmd
}

func aclDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete",
		Short:   "Delete ACLs",
		Long:    "Delete the ACLs that the flags match. A resource matches only those with that very name.",
		Example: "  odradek acl delete --user alice\n  odradek acl delete --topic prod- --prefixed --dry-run",
	}
	f := addACLFlags(cmd)
	cmd.MarkFlagsOneRequired("user", "topic", "group", "transactional-id", "cluster")
	dryRun := dryRunFlag(cmd)
	yesFlag(cmd)
	return remote(cmd, func(s *session, _ []string) error {
		acls, err := matchingACLs(s, f)
		if err != nil {
			return err
		} else if len(acls) == 0 {
			return errors.New(`no ACL matches; "odradek acl list" shows those that there are`)
		}
		if err := showACLs(s, acls); err != nil || *dryRun {
			return err
		}
		if err := s.confirm("delete %s", count(len(acls), "ACL")); err != nil {
			return err
		}
		return s.done(s.DeleteACLs(s.ctx, acls), "Deleted %s.", count(len(acls), "ACL"))
	}).cmd
}
