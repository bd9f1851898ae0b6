package config

const (
	authorizerKey    = "authorizer.class.name"
	superUsersKey    = "super.users"
	openByDefaultKey = "allow.everyone.if.no.acl.found"
)

// aclKeys is the settings of authorization.
//
// Columns: name, type, default, allowed values, flags, support, description.
var aclKeys = []key{
	{openByDefaultKey, boolT, "false", "", hidden, honoured, "Whether everyone may do everything to a resource that no ACL bears on."},
	{authorizerKey, textT, "", "", 0, honoured, standardAuthorizer + " turns ACLs and the audit log on. Any other class stops the start."},
	{superUsersKey, textT, null, "", hidden, honoured, "Principals whom ACLs do not bind, with semicolons between them: User:alice;User:bob."},
}
