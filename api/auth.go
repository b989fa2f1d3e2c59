package api

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/ws"
)

// codeLifetime is how long the login code works. It ends up in terminals and
// logs, where the token must not.
const codeLifetime = 10 * time.Minute

// Auth holds the server's token, and the code that a browser can trade for it.
type Auth struct {
	token   string
	code    string
	expires time.Time
}

// NewAuth returns the authentication for a token, with a fresh login code.
func NewAuth(token string) *Auth {
	return &Auth{token: token, code: rand.Text(), expires: time.Now().Add(codeLifetime)}
}

// LoginCode returns the code for the URL that is printed at start-up.
func (a *Auth) LoginCode() string { return a.code }

func (a *Auth) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		offered, login := bearer(r), r.URL.Path == prefix+"/login"
		if offered == "" && r.URL.Path == prefix+"/ws" {
			offered = ws.Token(r)
		}
		if same(offered, a.token) || login && same(offered, a.code) && time.Now().Before(a.expires) {
			next.ServeHTTP(w, r)
			return
		}
		detail := "send the header Authorization: Bearer TOKEN; `belay token` prints the token"
		if login {
			detail = "this login link has expired; paste the token, which `belay token` prints"
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeError(w, fault.New(fault.Unauthorized, "unauthorized", "%s", detail))
	})
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func same(offered, secret string) bool {
	return offered != "" && subtle.ConstantTimeCompare([]byte(offered), []byte(secret)) == 1
}

// refuseForeign turns away other sites' pages, since any web page can reach
// localhost: by its own Origin, or by pointing its own name at our address.
func refuseForeign(allowed []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !isOwnHost(r, allowed):
			writeError(w, fault.New(fault.Forbidden, "foreign_host", "Host: %q is not this server's; --allow-host adds a name", r.Host))
		case origin != "" && !isOwnOrigin(origin, r.Host, allowed):
			writeError(w, fault.New(fault.Forbidden, "foreign_origin", "Origin: %q is another site; --allow-host adds a name", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isOwnHost(r *http.Request, allowed []string) bool {
	name := hostname(r.Host)
	if address, err := netip.ParseAddr(name); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if address.IsLoopback() || address.IsUnspecified() || local != nil && local.AddrPort().Addr().Unmap() == address {
			return true
		}
	}
	return name == "localhost" || slices.ContainsFunc(allowed, func(host string) bool { return hostname(host) == name })
}

// isOwnOrigin counts the port, since another one on the same machine is some dev server's.
func isOwnOrigin(origin, host string, allowed []string) bool {
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return false
	}
	matches := func(host string) bool { return strings.EqualFold(host, parsed.Host) }
	return matches(host) || slices.ContainsFunc(allowed, matches)
}

func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]"))
}
