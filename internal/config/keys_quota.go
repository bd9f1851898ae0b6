package config

// quotaKeys is the settings of quotas, and of limits on connections.
//
// Columns: name, type, default, allowed values, flags, support, description.
var quotaKeys = []key{
	{"controller.quota.window.num", int32T, "11", "1..", 0, honoured, "How many samples' worth of controller_mutation_rate a quiet client may use at once."},
	{"controller.quota.window.size.seconds", int32T, "1", "1..", 0, honoured, "The length of such a sample."},
	{connectionRateKey, int32T, maxInt32, "0..", dynamic | scoped, honoured, "Most new connections a second. Further ones wait."},
	{maxConnectionsKey, int32T, maxInt32, "0..", dynamic | scoped, honoured, "Most connections of clients at one time. Further ones wait."},
	{perHostKey, int32T, maxInt32, "0..", dynamic, honoured, "Most connections from one address. Further ones are closed."},
	{hostOverridesKey, textT, "", "", dynamic, honoured, "The same for particular addresses or host names, as in 10.0.0.7:200,batch-host:50."},
	{"quota.window.num", int32T, "11", "1..", 0, honoured, "One more than how many samples' worth of its other quotas a quiet client may use at once."},
	{"quota.window.size.seconds", int32T, "1", "1..", 0, honoured, "The length of such a sample."},
}
