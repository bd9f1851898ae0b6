package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The mechanisms of SASL, as the protocol spells them.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	kerberos    = "GSSAPI"
)

const (
	mechanismsKey          = "sasl.enabled.mechanisms"
	jaasKey                = "sasl.jaas.config"
	adminNameKey           = "sasl.admin.username"
	adminPasswordKey       = "sasl.admin.password"
	brokerMechanismKey     = "sasl.mechanism.inter.broker.protocol"
	controllerMechanismKey = "sasl.mechanism.controller.protocol"

	securityPackage = "org.apache.kafka.common.security."
	plainModule     = securityPackage + "plain.PlainLoginModule"
	scramModule     = securityPackage + "scram.ScramLoginModule"
	oauthModule     = oauthPackage + "OAuthBearerLoginModule"
	kerberosModule  = "com.sun.security.auth.module.Krb5LoginModule"

	// userOption starts each option of plainModule that gives a user's password.
	userOption = "user_"
)

// SASL is how clients may log in at one listener.
type SASL struct {
	Mechanisms []string
	// PlainUsers has the password of each user of PLAIN.
	PlainUsers map[string]string
	// ScramUsers has the passwords that SCRAM takes besides the stored credentials.
	ScramUsers map[string]string
	OAuth      *OAuth // nil unless OAUTHBEARER is enabled
}

// Login is how this node logs in to others.
type Login struct {
	Mechanism          string
	Username, Password string
	Token              *TokenSource // in their place, for OAUTHBEARER
}

// admin returns the name of the administrator that the settings make, or "".
func (b *Broker) admin() string {
	if b.value(adminPasswordKey) == "" {
		return ""
	}
	return b.value(adminNameKey)
}

// moduleOf returns the class of a mechanism's login module, or "" if there is no such mechanism here.
func moduleOf(mechanism string) string {
	switch mechanism {
	case Plain:
		return plainModule
	case ScramSHA256, ScramSHA512:
		return scramModule
	case OAuthBearer:
		return oauthModule
	}
	return ""
}

func checkMechanism(setting, mechanism string) error {
	const want = "want " + Plain + ", " + ScramSHA256 + ", " + ScramSHA512 + " or " + OAuthBearer
	switch {
	case mechanism == kerberos:
		return fmt.Errorf("%s: %s cannot be honoured, since this release has no Kerberos: %s", setting, kerberos, want)
	case moduleOf(mechanism) == "":
		return fmt.Errorf("%s: %s is not a mechanism: %s", setting, quote(mechanism), want)
	}
	return nil
}

// mechanisms returns those that a listener has enabled, of which there is at least one.
func (s scope) mechanisms() ([]string, error) {
	value, givenAs := s.lookup(mechanismsKey)
	switch {
	case givenAs == "" && s.live.admin() != "":
		return []string{ScramSHA256, ScramSHA512}, nil
	case givenAs == "":
		return nil, fmt.Errorf("set %s, or %s: the default is %s, and this release has no Kerberos", mechanismsKey, adminPasswordKey, kerberos)
	case value == "":
		return nil, fmt.Errorf("%s is empty, so nobody could log in", givenAs)
	}
	mechanisms := distinct(splitList(strings.ToUpper(value)))
	for _, mechanism := range mechanisms {
		if err := checkMechanism(givenAs, mechanism); err != nil {
			return nil, err
		}
	}
	return mechanisms, nil
}

// jaas returns the login modules of one mechanism, if it has any, and where they are given.
// Kafka reads only the first two of the three places.
func (s scope) jaas(mechanism string) (modules []loginModule, source string, err error) {
	own := s.mechanism(mechanism)
	text, givenAs := own.lookup(jaasKey)
	if !strings.EqualFold(givenAs, own.prefixes[0]+jaasKey) {
		modules, err = s.live.jaasFile.modules(s.listener)
		source = s.live.jaasFile.String()
	}
	if err == nil && modules == nil && givenAs != "" {
		modules, err = parseJAAS(text)
		source = givenAs
	}
	for _, m := range modules {
		err = cmp.Or(err, m.check())
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", source, err)
	}
	return modules, source, nil
}

func (m loginModule) check() error {
	switch {
	case m.class == kerberosModule:
		return errors.New("Krb5LoginModule cannot be honoured, since this release has no Kerberos")
	case m.class != plainModule && m.class != scramModule && m.class != oauthModule:
		return fmt.Errorf("the login module %s cannot be honoured: %s; want %s, %s or %s",
			quote(m.class), refusePlugin.reason(), plainModule, scramModule, oauthModule)
	case strings.EqualFold(m.options["tokenauth"], "true"):
		return errors.New("tokenauth cannot be honoured: " + refuseDelegation.reason())
	case m.class == oauthModule:
		return m.checkOAuthOptions()
	}
	return nil
}

// sasl takes the node's own login at this listener, or nil.
func (s scope) sasl(own *Login) (*SASL, error) {
	mechanisms, err := s.mechanisms()
	if err != nil {
		return nil, err
	}
	c := &SASL{Mechanisms: mechanisms, ScramUsers: map[string]string{}}
	for _, mechanism := range mechanisms {
		modules, _, err := s.jaas(mechanism)
		switch {
		case err != nil:
		case mechanism == Plain:
			c.PlainUsers, err = s.plainUsers(modules)
		case mechanism == OAuthBearer:
			c.OAuth, err = s.mechanism(mechanism).oauth()
		}
		if err != nil {
			return nil, err
		}
	}
	if own != nil {
		if !slices.Contains(mechanisms, own.Mechanism) {
			return nil, fmt.Errorf("nodes log in to each other with %s, by %s, and %s lacks it", own.Mechanism, s.loginKey(), mechanismsKey)
		}
		// Nothing can be stored until the nodes have logged in to each other.
		if moduleOf(own.Mechanism) == scramModule {
			c.ScramUsers[own.Username] = own.Password
		}
	}
	return c, s.addAdmin(c.ScramUsers)
}

func (s scope) plainUsers(modules []loginModule) (map[string]string, error) {
	users, found := map[string]string{}, false
	for _, m := range slices.Backward(modules) { // the first to name a user counts
		if m.class != plainModule {
			continue
		}
		found = true
		for option, password := range m.options {
			if user, ok := strings.CutPrefix(option, userOption); ok {
				users[user] = password
			}
		}
	}
	if !found && s.live.admin() == "" {
		return nil, fmt.Errorf(`PLAIN has no users: set %s to %s required user_NAME="PASSWORD";`,
			s.mechanism(Plain).prefixes[0]+jaasKey, plainModule)
	}
	return users, s.addAdmin(users)
}

// addAdmin does not let the password of some other user make a super user.
func (s scope) addAdmin(users map[string]string) error {
	admin, password := s.live.admin(), s.live.value(adminPasswordKey)
	if admin == "" {
		return nil
	}
	if other, ok := users[admin]; ok && other != password {
		return fmt.Errorf("JAAS and %s give %s different passwords: make them agree, or change %s", adminPasswordKey, quote(admin), adminNameKey)
	}
	users[admin] = password
	return nil
}

// loginKey names the setting that has the mechanism for logging in to this listener.
func (s scope) loginKey() string {
	if s.listener == s.live.ControllerListener {
		return controllerMechanismKey
	}
	return brokerMechanismKey
}

// login returns nil if the node has no credentials. Unless a mechanism is given, it takes
// the first enabled one that has a login in JAAS, or else the first that suits the administrator.
func (s scope) login() (*Login, error) {
	mechanisms, err := s.loginMechanisms()
	if err != nil {
		return nil, err
	}
	for _, mechanism := range mechanisms {
		if login, err := s.jaasLogin(mechanism); login != nil || err != nil {
			return login, err
		}
	}
	for _, mechanism := range mechanisms {
		if admin := s.live.admin(); admin != "" && mechanism != OAuthBearer {
			return &Login{Mechanism: mechanism, Username: admin, Password: s.live.value(adminPasswordKey)}, nil
		}
	}
	return nil, nil
}

func (s scope) loginMechanisms() ([]string, error) {
	mechanism, givenAs := s.lookup(s.loginKey())
	if givenAs == "" {
		return s.mechanisms()
	}
	mechanism = strings.ToUpper(mechanism)
	if mechanism == OAuthBearer && s.mechanism(mechanism).value(tokenURLKey) == "" {
		return nil, fmt.Errorf("%s: nodes need %s to log in with %s, since unsigned tokens are refused", givenAs, tokenURLKey, mechanism)
	}
	return []string{mechanism}, checkMechanism(givenAs, mechanism)
}

func (s scope) jaasLogin(mechanism string) (*Login, error) {
	modules, source, err := s.jaas(mechanism)
	if err != nil {
		return nil, err
	}
	if mechanism == OAuthBearer {
		return s.mechanism(mechanism).oauthLogin(modules)
	}
	// As in Kafka, the module of another mechanism will do.
	for _, exact := range []bool{true, false} {
		for _, m := range modules {
			username, password := m.options["username"], m.options["password"]
			switch {
			case exact != (m.class == moduleOf(mechanism)), username == "" && password == "":
			case username == "" || password == "":
				return nil, fmt.Errorf("%s: want both a username and a password, or neither", source)
			default:
				return &Login{Mechanism: mechanism, Username: username, Password: password}, nil
			}
		}
	}
	return nil, nil
}
