BUILD := CGO_ENABLED=0 go
# -buildvcs gives --version the commit, even where GOFLAGS turns that off.
RELEASE := -buildvcs=auto -trimpath -ldflags='-s -w'
# The URL Standard's own test cases are read from here, if it is set.
TAGS := $(if $(EDGELINK_TEST_CORPUS),-tags corpus)
# Tests mostly wait. Those in e2e start many servers each, and get the machine to themselves.
TEST := go test $(TAGS) -count=1 -p 2 -parallel 4 -timeout 20m

.PHONY: run stack build install dist docs test test-mysql lint bench chaos fuzz servers test-servers

# A control plane and an edge in one process. Needs only Go.
run:
	$(BUILD) build $(RELEASE) -o bin/ ./cmd/edgelink
	@bin/edgelink serve --data "$${EDGELINK_DATA:-.data/run}" $(ARGS)

# Two nginx edges, a control plane, MariaDB, Redis and NATS, on loopback.
stack: servers
	@go build -o .tools/stack ./internal/testbed/stack
	@.tools/stack $(ARGS)

build:
	$(BUILD) build $(RELEASE) -o bin/ ./cmd/...

install:
	$(BUILD) install $(RELEASE) ./cmd/...

# Release archives for Linux, in dist/.
dist:
	scripts/dist

# The pages that are written from the code.
docs: build
	scripts/settings-reference bin >docs/settings.md

# RACE=1 adds the race detector, to the programs under test too, and RACE=packages to all but e2e.
# It needs gcc. It is left out of SQLite and bcrypt, which it makes many times slower. A package that
# uses generics cannot be left out: others would share its copy of them, and report false races.
UNWATCHED := modernc.org/sqlite/lib golang.org/x/crypto/blowfish
UNWATCH := -gcflags=modernc.org/libc=-d=checkptr=0 $(foreach p,$(UNWATCHED),-gcflags=$(p)=-race=false)
WATCH := GORACE=atexit_sleep_ms=0 GOFLAGS='$(shell go env GOFLAGS) $(UNWATCH)'
WATCH_PROGRAMS := $(if $(filter 1,$(RACE)),$(WATCH) EDGELINK_TEST_RACE=1)
test: test-servers
	$(if $(RACE),$(WATCH)) $(TEST) $(if $(RACE),-race) $$(go list ./... | grep -v '/e2e$$')
	$(WATCH_PROGRAMS) $(TEST) $(if $(WATCH_PROGRAMS),-race) ./e2e

# The tests of the SQL again, on MySQL 9 in place of MariaDB.
test-mysql: test-servers
	mysqld=$$(scripts/conda-tool mysqld mysql-server=9.6) && export EDGELINK_TEST_MYSQLD=$$mysqld && \
		$(TEST) -skip /sqlite ./controlplane ./controlplane/internal/jobs ./controlplane/internal/db && \
		$(TEST) -run 'TestEveryTierGives|TestRedisComingBack|TestAStoppingEdgeShips|TestALimitHolds|TestTheComposeFile' ./e2e

lint:
	@scripts/install-servers luacheck:lua-check npm:npm
	go vet -tags corpus,typescript ./...
	go mod tidy -diff
	tool=$$(scripts/conda-tool golangci-lint golangci-lint=2.12.2) && GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" $$tool run
	luacheck --quiet lua loadtest
	tool=$$(scripts/conda-tool stylua stylua=2.5.2) && $$tool --check lua loadtest
	tool=$$(scripts/conda-tool lua-language-server lua-language-server=3.17.1) && \
		$$tool --check . --checklevel Warning
	tool=$$(scripts/conda-tool docker-compose docker-compose=5.5.1) && \
		$$tool -f docker-compose.yml -f deploy/docker/https.yml --profile monitoring config --quiet
	go test -tags typescript -count=1 ./e2e/typescript

bench:
	@scripts/install-servers wrk:wrk taskset:util-linux
	@go build -o .tools/bench ./loadtest/bench
	@.tools/bench $(ARGS)

# The whole stack under load, while its parts are broken.
chaos: servers
	@go build -o .tools/chaos ./loadtest/chaos
	@$(WATCH_PROGRAMS) .tools/chaos $(ARGS)

FOR := 20s
fuzz:
	@scripts/fuzz $(FOR)

servers:
	@scripts/install-servers curl:curl

test-servers:
	@scripts/install-servers curl:curl clickhouse-server:clickhouse-server zbarimg:zbar-tools rsvg-convert:librsvg2-bin chromium:chromium \
		varnishd:varnish promtool:prometheus amtool:prometheus-alertmanager wget:wget
