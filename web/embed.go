// Package web serves the browser UI, whose build is committed in dist so that
// the binary needs only Go to compile.
package web

import (
	"compress/gzip"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed dist
var build embed.FS

// policy keeps every request on the server's origin. The UI never turns a
// string into markup, so Trusted Types can forbid doing so altogether.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; " +
	"img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; " +
	"frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the UI's files. Request paths are relative to the base path.
func Handler() http.Handler {
	// The default, zstd at its fastest, makes the first load an eighth larger than gzip does.
	compress, err := gzhttp.NewWrapper(gzhttp.EnableZstd(false), gzhttp.CompressionLevel(gzip.BestCompression))
	if err != nil {
		panic(err) // these options are constant
	}
	return compress(http.HandlerFunc(serve))
}

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")

	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "method not allowed", http.StatusMethodNotAllowed)
		return
	}

	name := path.Clean("/" + r.URL.Path)
	if name == "/" {
		name = "/index.html"
	}
	if info, err := fs.Stat(build, "dist"+name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}

	// An asset's name holds a hash of its content; the page that names them must stay fresh.
	if strings.HasPrefix(name, "/assets/") {
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	} else {
		header.Set("Cache-Control", "no-cache")
	}
	http.ServeFileFS(w, r, build, "dist"+name)
}
