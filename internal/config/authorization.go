package config

import "strings"

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// Authorization holds the settings of ACLs.
type Authorization struct {
	Enabled       bool
	SuperUsers    []string // principals, with that of the administrator
	OpenByDefault bool
}

func (ld *loader) loadAuthorization() {
	class := ld.value(authorizerKey)
	if class == "" {
		for _, name := range []string{superUsersKey, openByDefaultKey} {
			if ld.isSet(name) {
				ld.warn(name, "setting has no effect: every client may do everything until you set %s=%s", authorizerKey, standardAuthorizer)
			}
		}
		return
	}
	if class != standardAuthorizer {
		ld.fail(authorizerKey, "cannot be honoured: %s, such as %q; for ACLs, set it to %s", refusePlugin.reason(), class, standardAuthorizer)
	}
	ld.Authorization = Authorization{Enabled: true, SuperUsers: ld.superUsers(), OpenByDefault: ld.value(openByDefaultKey) == "true"}
	if a := ld.Authorization; len(a.SuperUsers) == 0 && !a.OpenByDefault && !ld.unsound(superUsersKey, openByDefaultKey) {
		ld.warn(authorizerKey, "there is no super user, so a new cluster has nobody who may create an ACL: set %s", superUsersKey)
	}
}

func (ld *loader) superUsers() []string {
	var principals []string
	for principal := range strings.SplitSeq(ld.value(superUsersKey), ";") {
		principal = strings.TrimSpace(principal)
		switch kind, name, ok := strings.Cut(principal, ":"); {
		case principal == "":
			continue
		case !ok:
			ld.fail(superUsersKey, "%q is not a principal: write User:%s", principal, principal)
		case kind != "User":
			ld.warn(superUsersKey, "%q matches nobody: every client's principal begins with User:", principal)
		case name == "*":
			ld.warn(superUsersKey, "User:* is no wildcard here, but the user of that name")
		case strings.Contains(name, "User:"):
			ld.warn(superUsersKey, "%q is taken for one principal: put a semicolon between two", principal)
		}
		principals = append(principals, principal)
	}
	if admin := ld.admin(); admin != "" {
		principals = append(principals, "User:"+admin)
	}
	return principals
}
