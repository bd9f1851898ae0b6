package config

// quotaKeys is the settings of quotas, and of limits on connections.
//
// Columns: name, type, default, allowed values, flags, support, description.
var quotaKeys = []key{
	{"controller.quota.window.num", int32T, "11", "1..", 0, noQuotas, ""},
	{"controller.quota.window.size.seconds", int32T, "1", "1..", 0, noQuotas, ""},
	{"max.connection.creation.rate", int32T, maxInt32, "0..", dynamic, refuseQuotas, "Most new connections a second."},
	{"max.connections", int32T, maxInt32, "0..", dynamic, refuseQuotas, "Most connections at one time."},
	{"max.connections.per.ip", int32T, maxInt32, "0..", dynamic, refuseQuotas, "Most connections from one address."},
	{"max.connections.per.ip.overrides", textT, "", "", dynamic, refuseQuotas, "Most connections from particular addresses."},
	{"quota.window.num", int32T, "11", "1..", 0, noQuotas, ""},
	{"quota.window.size.seconds", int32T, "1", "1..", 0, noQuotas, ""},
}
