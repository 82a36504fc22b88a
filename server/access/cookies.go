package access

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A jar keeps values in a browser, sealed so that they can be neither read, changed nor used past their time.
// So any instance can open them, and ClickHouse need not answer.
type jar struct {
	seal cipher.AEAD
	site *url.URL
	now  func() time.Time
}

// newJar needs two secrets, so that neither a backup nor the provider's records are enough to forge a session.
func newJar(hashKey [16]byte, clientSecret string, site *url.URL, now func() time.Time) jar {
	mac := hmac.New(sha256.New, hashKey[:])
	mac.Write([]byte("cookies " + clientSecret))
	block, _ := aes.NewCipher(mac.Sum(nil)) // these fail only on a wrong size
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return jar{seal, site, now}
}

type dated struct {
	Value any
	Until time.Time
}

func (j jar) put(w http.ResponseWriter, name string, value any, life time.Duration) {
	plain, _ := json.Marshal(dated{value, j.now().Add(life)}) // only text is put
	sealed := j.seal.Seal(nil, nil, plain, []byte(name))
	j.set(w, name, base64.RawURLEncoding.EncodeToString(sealed), int(life.Seconds()))
}

func (j jar) get(r *http.Request, name string, into any) bool {
	for _, cookie := range r.CookiesNamed(name) {
		sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // what is not base64 does not open
		plain, err := j.seal.Open(nil, nil, sealed, []byte(name))
		if d := (dated{Value: into}); err == nil && json.Unmarshal(plain, &d) == nil && j.now().Before(d.Until) {
			return true
		}
	}
	return false
}

func (j jar) remove(w http.ResponseWriter, name string) { j.set(w, name, "", -1) }

func (j jar) set(w http.ResponseWriter, name, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, MaxAge: seconds, Path: strings.TrimRight(j.site.Path, "/") + "/",
		HttpOnly: true, Secure: j.site.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}
