package config

// tlsKeys is the settings of TLS.
//
// Columns: name, type, default, allowed values, flags, support, description.
var tlsKeys = []key{
	{"ssl.allow.dn.changes", boolT, "false", "", 0, noSecurity, ""},
	{"ssl.allow.san.changes", boolT, "false", "", 0, noSecurity, ""},
	{"ssl.cipher.suites", listT, "", "", perBroker, noSecurity, ""},
	{"ssl.client.auth", textT, "none", "required|requested|none", perBroker, refuseSecurity, "Asks clients for certificates."},
	{"ssl.enabled.protocols", listT, "TLSv1.2,TLSv1.3", "", perBroker, noSecurity, ""},
	{"ssl.endpoint.identification.algorithm", textT, "https", "", perBroker, noSecurity, ""},
	{"ssl.engine.factory.class", classT, null, "", perBroker, noSecurity, ""},
	{"ssl.key.password", secretT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.keymanager.algorithm", textT, "SunX509", "", perBroker, noSecurity, ""},
	{"ssl.keystore.certificate.chain", secretT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.keystore.key", secretT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.keystore.location", textT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.keystore.password", secretT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.keystore.type", textT, "JKS", "", perBroker | perListener, noSecurity, ""},
	{"ssl.principal.mapping.rules", textT, "DEFAULT", "", 0, noSecurity, ""},
	{"ssl.protocol", textT, "TLSv1.3", "", perBroker, noSecurity, ""},
	{"ssl.provider", textT, null, "", perBroker, noSecurity, ""},
	{"ssl.secure.random.implementation", textT, null, "", perBroker, noSecurity, ""},
	{"ssl.trustmanager.algorithm", textT, "PKIX", "", perBroker, noSecurity, ""},
	{"ssl.truststore.certificates", secretT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.truststore.location", textT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.truststore.password", secretT, null, "", perBroker | perListener, noSecurity, ""},
	{"ssl.truststore.type", textT, "JKS", "", perBroker | perListener, noSecurity, ""},
}
