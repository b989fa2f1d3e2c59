SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.PHONY: build dist test fuzz lint generate check-generated bench

build:
	go build -o belay ./cmd/server

DIST := dist
NAME = belay-$(shell git describe --tags --always --dirty)-$(shell go env GOOS)-$(shell go env GOARCH)

dist:
	mkdir -p $(DIST)/$(NAME)
	go build -buildvcs=auto -trimpath -ldflags '-s -w' -o $(DIST)/$(NAME)/belay ./cmd/server
	cp -R LICENSE README.md docs $(DIST)/$(NAME)
	tar -czf $(DIST)/$(NAME).tar.gz -C $(DIST) $(NAME)
	rm -r $(DIST)/$(NAME)

# With BELAY_TEST_ALL, a test that would have to skip fails instead.
test:
	.ci/tools clis web chromium curl git ip jq
	BELAY_TEST_ALL=1 go test -race -parallel 4 -timeout 30m ./...
	if [ "$${BELAY_TEST_THOROUGH:-}" = 1 ]; then $(MAKE) fuzz; fi
	npm --prefix web test
	npm --prefix web run e2e
	.ci/release

# go test runs each fuzzer's seeds, and this goes on from them. For a longer run: make fuzz FUZZTIME=5m
FUZZTIME := 3000x

fuzz:
	git grep -oE '^func Fuzz[A-Za-z]+' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x | tail -n 20; \
	done

# The linter's cache holds absolute paths, so each checkout needs its own.
lint:
	.ci/tools golangci-lint web
	GOLANGCI_LINT_CACHE="$$(go env GOCACHE)-lint$(CURDIR)" .tools/bin/golangci-lint run
	GOOS=darwin GOARCH=arm64 CGO_ENABLED=0 go vet ./cmd/server ./internal/proc/...
	npm --prefix web run lint
	npm --prefix web run typecheck

# The OpenAPI document, the UI's types and the UI's build are committed, so that `go run` needs no Node.
GENERATED := docs/openapi.json web/src/api/schema.d.ts web/dist

generate:
	.ci/tools web
	go run ./cmd/server openapi > docs/openapi.json
	npm --prefix web run generate
	npm --prefix web run build

check-generated: generate
	@if git status --porcelain -- $(GENERATED) | grep .; then echo 'These are out of date: commit what `make generate` wrote.'; exit 1; fi

bench:
	.ci/tools clis web chromium websocketd
	BELAY_TEST_ALL=1 go test -run '^$$' -bench . -benchtime 1x -timeout 2h ./internal/bench
	npm --prefix web run bench
