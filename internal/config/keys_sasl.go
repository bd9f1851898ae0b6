package config

// saslKeys is the settings of SASL's mechanisms.
//
// Columns: name, type, default, allowed values, flags, support, description.
var saslKeys = []key{
	{adminPasswordKey, secretT, null, "", hidden, honoured, "Makes a super user who can log in by PLAIN and SCRAM, and as whom nodes log in to each other unless JAAS has a login. Not a Kafka setting."},
	{adminNameKey, textT, "admin", "", hidden, honoured, "The name of that user. Not a Kafka setting."},
	{"sasl.client.callback.handler.class", classT, null, "", 0, refusePlugin, ""},
	{mechanismsKey, listT, "GSSAPI", "", perBroker | scoped, honoured, "Any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER. GSSAPI is refused; with sasl.admin.password the default is both SCRAMs."},
	{jaasKey, secretT, null, "", perBroker | scoped, honoured, "The users of PLAIN, and the login that this node shows to others."},
	{"sasl.login.callback.handler.class", classT, null, loginHandlers, scoped, honoured, "Only Kafka's own is accepted, and it need not be named."},
	{"sasl.login.class", classT, null, "", 0, refusePlugin, ""},
	{"sasl.login.connect.timeout.ms", int32T, null, "0..", scoped, honoured, "With sasl.login.read.timeout.ms added, how long a node waits for a token; 10 s if neither is set."},
	{"sasl.login.read.timeout.ms", int32T, null, "0..", scoped, honoured, "See sasl.login.connect.timeout.ms."},
	{"sasl.login.refresh.buffer.seconds", int16T, "300", "", perBroker, ownDesign, ""},
	{"sasl.login.refresh.min.period.seconds", int16T, "60", "", perBroker, ownDesign, ""},
	{"sasl.login.refresh.window.factor", floatT, "0.8", "0..1", perBroker | scoped, honoured, "The part of its token's life after which a node's next login fetches a new one."},
	{"sasl.login.refresh.window.jitter", floatT, "0.05", "", perBroker, ownDesign, ""},
	{"sasl.login.retry.backoff.max.ms", int64T, "10000", "", scoped, honoured, "Longest pause after the token endpoint has failed."},
	{"sasl.login.retry.backoff.ms", int64T, "100", "", scoped, honoured, "First such pause, which doubles."},
	{controllerMechanismKey, textT, "GSSAPI", "", 0, honoured, "How nodes log in at the controller listener. If not set, by the first enabled mechanism that they have credentials for."},
	{brokerMechanismKey, textT, "GSSAPI", "", perBroker, honoured, "The same for the listener between brokers."},
	{"sasl.oauthbearer.allow.unverified.audience", boolT, "false", "", scoped, honoured, "Whether sasl.oauthbearer.expected.audience may be left out, so that any audience will do."},
	{"sasl.oauthbearer.allow.unverified.issuer", boolT, "false", "", scoped, honoured, "Whether sasl.oauthbearer.expected.issuer may be left out, so that any issuer will do."},
	{"sasl.oauthbearer.assertion.algorithm", textT, "RS256", "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.claim.aud", textT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.claim.exp.seconds", int32T, "300", "0..86400", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.claim.iss", textT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.claim.jti.include", boolT, "false", "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.claim.nbf.seconds", int32T, "60", "0..3600", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.claim.sub", textT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.file", textT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.private.key.file", textT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.private.key.passphrase", secretT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.assertion.template.file", textT, null, "", 0, refuseAssertions, ""},
	{"sasl.oauthbearer.client.credentials.client.id", textT, null, "", scoped, honoured, "Who a node is at the token endpoint."},
	{"sasl.oauthbearer.client.credentials.client.secret", secretT, null, "", scoped, honoured, "Its secret there."},
	{"sasl.oauthbearer.clock.skew.seconds", int32T, "30", "0..", scoped, honoured, "How far the issuer's clock may be from this node's."},
	{"sasl.oauthbearer.expected.audience", listT, "", "", scoped, honoured, "A token's aud must have one of these."},
	{"sasl.oauthbearer.expected.issuer", textT, null, "", scoped, honoured, "What a token's iss must be."},
	{"sasl.oauthbearer.jwks.endpoint.refresh.ms", int64T, "3600000", "0..", scoped, honoured, "How often the keys are read again, and so how long a withdrawn key may still count."},
	{"sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", int64T, "10000", "", scoped, honoured, "Longest pause after the keys could not be read."},
	{"sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", int64T, "100", "", scoped, honoured, "First such pause, which doubles. None is shorter than a second."},
	{keysURLKey, textT, null, "", scoped, honoured, "The https, http or file URL of the keys that sign tokens."},
	{"sasl.oauthbearer.jwt.retriever.class", classT, oauthPackage + "DefaultJwtRetriever", retrievers, scoped, honoured, "Only Kafka's own are accepted; the token endpoint's URL decides between them."},
	{"sasl.oauthbearer.jwt.validator.class", classT, oauthPackage + "DefaultJwtValidator", validators, scoped, honoured, "Only those of Kafka's own that check signatures are accepted."},
	{"sasl.oauthbearer.scope", textT, null, "", scoped, honoured, "The scope that a node asks the token endpoint for."},
	{"sasl.oauthbearer.scope.claim.name", textT, "scope", "", scoped, honoured, "The claim that has a token's scopes, which must be well formed and grant nothing."},
	{"sasl.oauthbearer.sub.claim.name", textT, "sub", "", scoped, honoured, "The claim that has the user's name."},
	{tokenURLKey, textT, null, "", scoped, honoured, "Where a node gets a token for logging in to others: an https or http URL, or a file that has one."},
	{"sasl.server.callback.handler.class", classT, null, serverHandlers, scoped, honoured, "Only Kafka's own are accepted, and they need not be named."},
}

// Kafka's classes whose work is built in. Any other is a plug-in.
const (
	loginHandlers  = oauthPackage + "OAuthBearerLoginCallbackHandler|" + oauthPackage + "secured.OAuthBearerLoginCallbackHandler"
	serverHandlers = oauthPackage + "OAuthBearerValidatorCallbackHandler|" + oauthPackage + "secured.OAuthBearerValidatorCallbackHandler|" +
		securityPackage + "plain.internals.PlainServerCallbackHandler|" + securityPackage + "scram.internals.ScramServerCallbackHandler"
	retrievers = oauthPackage + "DefaultJwtRetriever|" + oauthPackage + "ClientCredentialsJwtRetriever|" + oauthPackage + "FileJwtRetriever"
	validators = oauthPackage + "DefaultJwtValidator|" + oauthPackage + "BrokerJwtValidator"
)
