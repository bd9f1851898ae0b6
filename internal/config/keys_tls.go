package config

// storeFlags is for the settings that name a store or open it.
const storeFlags = perBroker | perListener | scoped

// tlsKeys is the settings of TLS.
//
// Columns: name, type, default, allowed values, flags, support, description.
var tlsKeys = []key{
	{"ssl.allow.dn.changes", boolT, "false", "", scoped, honoured, "Lets a running broker be given a key store with another subject."},
	{"ssl.allow.san.changes", boolT, "false", "", scoped, honoured, "Lets a running broker be given a key store that lacks some of the alternative names."},
	{"ssl.cipher.suites", listT, "", "", perBroker | scoped, honoured, "The cipher suites that may be used, by their IANA names; empty for Go's choice."},
	{"ssl.client.auth", textT, "none", "required|requested|none", perBroker | scoped, honoured, "Asks clients for certificates. On a SASL_SSL listener it counts only under the listener's prefix."},
	{"ssl.enabled.protocols", listT, "TLSv1.2,TLSv1.3", "", perBroker | scoped, honoured, "The versions of TLS that may be used. Those before 1.2 never are."},
	{"ssl.endpoint.identification.algorithm", textT, "https", "", perBroker | scoped, honoured, "With https, another node's certificate has to name the host that was dialled. Empty turns that off."},
	{"ssl.engine.factory.class", classT, null, "", perBroker | scoped, honoured, "Only Kafka's DefaultSslEngineFactory is accepted."},
	{"ssl.key.password", secretT, null, "", storeFlags, honoured, "Opens the private key, if ssl.keystore.password does not."},
	{"ssl.keymanager.algorithm", textT, "SunX509", "", perBroker | scoped, honoured, "Only Java's own are accepted, and they all mean the same."},
	{"ssl.keystore.certificate.chain", secretT, null, "", storeFlags, honoured, "The listener's certificate and its issuers as PEM text, in place of a file."},
	{"ssl.keystore.key", secretT, null, "", storeFlags, honoured, "The listener's private key as PEM text, in place of a file."},
	{"ssl.keystore.location", textT, null, "", storeFlags, honoured, "The file with the listener's private key and certificates. It is read again when it changes."},
	{"ssl.keystore.password", secretT, null, "", storeFlags, honoured, "Opens a JKS or PKCS12 key store."},
	{"ssl.keystore.type", textT, "JKS", "", storeFlags, honoured, "JKS, PKCS12 or PEM."},
	{"ssl.principal.mapping.rules", textT, "DEFAULT", "", scoped, honoured, "Rules that make a user's name of a certificate's subject."},
	{"ssl.protocol", textT, "TLSv1.3", "", perBroker | scoped, honoured, "The newest version of TLS for dialling other nodes, if ssl.enabled.protocols is empty."},
	{"ssl.provider", textT, null, "", perBroker | scoped, honoured, "Only SunJSSE, which is Java's default, is accepted."},
	{"ssl.secure.random.implementation", textT, null, "", perBroker, jvmOnly, ""},
	{"ssl.trustmanager.algorithm", textT, "PKIX", "", perBroker | scoped, honoured, "Only Java's own are accepted, and they all mean the same."},
	{"ssl.truststore.certificates", secretT, null, "", storeFlags, honoured, "The trusted certificates as PEM text, in place of a file."},
	{"ssl.truststore.location", textT, null, "", storeFlags, honoured, "The file with the trusted certificates; the system's if there is none. It is read again when it changes."},
	{"ssl.truststore.password", secretT, null, "", storeFlags, honoured, "Opens a JKS or PKCS12 trust store."},
	{"ssl.truststore.type", textT, "JKS", "", storeFlags, honoured, "JKS, PKCS12 or PEM."},
}
