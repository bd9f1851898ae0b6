package config

// aclKeys is the settings of authorization.
//
// Columns: name, type, default, allowed values, flags, support, description.
var aclKeys = []key{
	{"allow.everyone.if.no.acl.found", boolT, "false", "", hidden, noSecurity, ""},
	{"authorizer.class.name", textT, "", "", 0, refuseSecurity, "Decides what each client may do."},
	{"super.users", textT, null, "", hidden, noSecurity, ""},
}
