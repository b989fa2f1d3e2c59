package web_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/web"
)

func request(t *testing.T, method, target string) *httptest.ResponseRecorder {
	t.Helper()
	recorder := httptest.NewRecorder()
	web.Handler().ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), method, target, nil))
	return recorder
}

func TestPageIsFreshAndItsAssetsAreCached(t *testing.T) {
	page := request(t, http.MethodGet, "/")
	require.Equal(t, http.StatusOK, page.Code)
	assert.Equal(t, "no-cache", page.Header().Get("Cache-Control"))
	assert.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'")
	assert.NotContains(t, page.Header().Get("Content-Security-Policy"), "unsafe")

	assets := regexp.MustCompile(`"\.(/assets/[^"]+)"`).FindAllStringSubmatch(page.Body.String(), -1)
	require.NotEmpty(t, assets)
	for _, match := range assets {
		asset := request(t, http.MethodGet, match[1])
		assert.Equal(t, http.StatusOK, asset.Code, match[1])
		assert.Contains(t, asset.Header().Get("Cache-Control"), "immutable", match[1])
	}
}

func TestServesOnlyFiles(t *testing.T) {
	for _, target := range []string{"/assets", "/assets/", "/assets/missing.js", "/../embed.go"} {
		reply := request(t, http.MethodGet, target)
		assert.Equal(t, http.StatusNotFound, reply.Code, target)
		assert.Empty(t, reply.Header().Get("Cache-Control"), target)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, request(t, http.MethodPost, "/").Code)
}
