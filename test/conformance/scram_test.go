package conformance

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"hash"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sha256Mechanism = 1
	sha512Mechanism = 2
)

type (
	upsertion       = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	scramDeletion   = kmsg.AlterUserSCRAMCredentialsRequestDeletion
	scramUser       = kmsg.DescribeUserSCRAMCredentialsResponseResult
	credentialShown = kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo
)

func hashOf(mechanism int8) func() hash.Hash {
	if mechanism == sha512Mechanism {
		return sha512.New
	}
	return sha256.New
}

func salted(mechanism int8, password string, salt []byte, iterations int) []byte {
	key, _ := pbkdf2.Key(hashOf(mechanism), password, salt, iterations, hashOf(mechanism)().Size())
	return key
}

func credential(user string, mechanism int8, password string) upsertion {
	salt := []byte(freshName())
	return upsertion{Name: user, Mechanism: mechanism, Iterations: 4096, Salt: salt, SaltedPassword: salted(mechanism, password, salt, 4096)}
}

func upserting(credentials ...upsertion) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentials}
}

func describingUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	req := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return req
}

func (c *client) expectScram(req *kmsg.AlterUserSCRAMCredentialsRequest, codes map[string]int16) {
	c.Helper()
	want := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for user, code := range codes {
		want.Results = append(want.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code})
	}
	expectAnyOrder(c, call[*kmsg.AlterUserSCRAMCredentialsResponse](c, 0, req), want)
	c.settle()
}

func (c *client) expectUsers(req *kmsg.DescribeUserSCRAMCredentialsRequest, want ...scramUser) {
	c.Helper()
	expectAnyOrder(c, call[*kmsg.DescribeUserSCRAMCredentialsResponse](c, 0, req), &kmsg.DescribeUserSCRAMCredentialsResponse{Results: want})
}

// scramLogin returns the errors of the steps that it comes to. It puts noise before the final nonce.
func (c *client) scramLogin(mechanism int8, user, password, noise string) []int16 {
	c.Helper()
	c = c.stranger(lastingLogins)
	c.saslHandshake(1, "SCRAM-SHA-"+strconv.Itoa(8*hashOf(mechanism)().Size()))
	first := "n=" + strings.NewReplacer("=", "=3D", ",", "=2C").Replace(user) + ",r=nonce"
	resp := c.saslAuthenticate(2, []byte("n,,"+first))
	if resp.ErrorCode != none {
		return list(resp.ErrorCode)
	}
	challenge := string(resp.SASLAuthBytes)
	fields := strings.Split(challenge, ",")
	salt, _ := base64.StdEncoding.DecodeString(fields[1][2:])
	iterations, _ := strconv.Atoi(fields[2][2:])
	mac := func(key []byte, text string) []byte {
		h := hmac.New(hashOf(mechanism), key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	key, final := salted(mechanism, password, salt, iterations), "c=biws,r="+noise+fields[0][2:]
	transcript, proof, stored := first+","+challenge+","+final, mac(key, "Client Key"), hashOf(mechanism)()
	stored.Write(proof)
	subtle.XORBytes(proof, proof, mac(stored.Sum(nil), transcript))
	resp = c.saslAuthenticate(2, base64.StdEncoding.AppendEncode([]byte(final+",p="), proof))
	if resp.ErrorCode == none {
		equal(c, "the server's proof", string(resp.SASLAuthBytes), "v="+base64.StdEncoding.EncodeToString(mac(mac(key, "Server Key"), transcript)))
		c.expectLoggedIn()
	} else {
		c.expectClosed()
	}
	return list(none, resp.ErrorCode)
}

func TestACredentialIsStoredUsedReplacedAndDeleted(t *testing.T) {
	c := beginSecured(t)
	user := freshName() + "=a,b"
	done := map[string]int16{user: none}
	in, wrong := list[int16](none, none), list[int16](none, authenticationFailed)
	unknown := differs("unknown-scram-user", wrong, list[int16](authenticationFailed))

	c.expectScram(upserting(credential(user, sha256Mechanism, "first")), done)
	equal(c, "its password", c.scramLogin(sha256Mechanism, user, "first", ""), in)
	equal(c, "a wrong one", c.scramLogin(sha256Mechanism, user, "second", ""), wrong)
	equal(c, "the other hash", c.scramLogin(sha512Mechanism, user, "first", ""), unknown)
	equal(c, "a repeated nonce", c.scramLogin(sha256Mechanism, user, "first", "nonce"), differs("repeated-nonce", in, wrong))

	c.expectScram(upserting(credential(user, sha256Mechanism, "second")), done)
	c.expectScram(upserting(credential(user, sha512Mechanism, "größer")), done)
	equal(c, "the old password", c.scramLogin(sha256Mechanism, user, "first", ""), wrong)
	equal(c, "the other hash's", c.scramLogin(sha512Mechanism, user, "größer", ""), in)
	both := scramUser{User: user, CredentialInfos: list(credentialShown{Mechanism: 1, Iterations: 4096}, credentialShown{Mechanism: 2, Iterations: 4096})}
	c.expectUsers(describingUsers(user), both)
	for _, all := range list(describingUsers(), &kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}}) {
		equal(c, "among all users", strings.Contains(sortKey(call[kmsg.Response](c, 0, all)), user), true)
	}

	for _, mechanism := range list[int8](sha256Mechanism, sha512Mechanism) {
		req := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: list(scramDeletion{Name: user, Mechanism: mechanism})}
		c.expectScram(req, done)
		c.expectScram(req, map[string]int16{user: resourceNotFound})
	}
	equal(c, "a deleted user", c.scramLogin(sha256Mechanism, user, "second", ""), unknown)
	c.expectUsers(describingUsers(user), scramUser{User: user, ErrorCode: resourceNotFound})
}

func TestEachUsersCredentialIsJudgedAlone(t *testing.T) {
	c := begin(t)
	prefix := freshName()
	with := func(name string, mechanism int8, iterations int32) upsertion {
		return upsertion{Name: prefix + name, Mechanism: mechanism, Iterations: iterations, Salt: []byte("s"), SaltedPassword: []byte("p")}
	}
	c.expectScram(upserting(with("replaced", 1, 4096)), map[string]int16{prefix + "replaced": none})
	req := upserting(with("good", 2, 16384), with("few", 1, 4095), with("many", 1, 16385), with("hash", 3, 4096),
		with("twice", 1, 4096), with("twice", 2, 4096), with("bad first", 1, 1), with("bad first", 1, 4096),
		with("replaced", 2, 4096), upsertion{Mechanism: 1, Iterations: 4096})
	req.Deletions = list(scramDeletion{Name: prefix + "replaced", Mechanism: 1}, scramDeletion{Name: prefix + "no hash"})
	c.expectScram(req, map[string]int16{
		prefix + "good": none, prefix + "few": unacceptableCredential, prefix + "many": unacceptableCredential,
		prefix + "hash": unsupportedSASLMechanism, prefix + "twice": duplicateResource, prefix + "bad first": unacceptableCredential,
		prefix + "replaced": duplicateResource, "": unacceptableCredential, prefix + "no hash": unsupportedSASLMechanism,
	})
	c.expectUsers(describingUsers(prefix+"good", prefix+"twice", prefix+"replaced", prefix+"replaced"),
		scramUser{User: prefix + "good", CredentialInfos: list(credentialShown{Mechanism: 2, Iterations: 16384})},
		scramUser{User: prefix + "twice", ErrorCode: resourceNotFound},
		scramUser{User: prefix + "replaced", ErrorCode: duplicateResource})
}
