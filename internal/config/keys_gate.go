package config

// gateKeys is the settings for logging in that hold whatever the mechanism, and for keeping secrets out of the file.
//
// Columns: name, type, default, allowed values, flags, support, description.
var gateKeys = []key{
	{providersKey, listT, "", "", 0, honoured, "Names for the sources of ${NAME:…} in other values. Each needs config.providers.NAME.class: Kafka's file, directory or environment provider."},
	{"connection.authentication.timeout.ms", int32T, "10000", "1..", hidden | scoped, honoured, "How long a new connection has for TLS and SASL. Not a Kafka setting."},
	{"connection.failed.authentication.delay.ms", int32T, "100", "0..", scoped, honoured, "Wait before a failed login is answered."},
	{"connections.max.reauth.ms", int64T, "0", "", scoped, honoured, "How soon a client has to log in again on its connection; 0 for only when its token expires."},
	{"sasl.server.max.receive.size", int32T, "524288", "", scoped, honoured, "Largest request before a client has logged in."},
	{interProtocolKey, textT, "PLAINTEXT", "PLAINTEXT|SSL|SASL_PLAINTEXT|SASL_SSL", 0, honoured, "The older way to give inter.broker.listener.name, for a listener that is named after its protocol."},
}
