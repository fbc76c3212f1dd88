# make interop                  the real binary against real peers on loopback
# make interop TESTS='-k name'  some of those tests
# Peers come from Debian, and OpenSearch, SeaweedFS, DuckDB and Kubernetes from conda-forge if
# micromamba is installed. FLUENT_BIT and FLUENTD name peers that are built elsewhere. A test whose peer is missing
# reports a skip.
# FLUENT_BIT_PARSERS names the parsers.conf that came with Fluent Bit.

INTEROP_LISTS := $(basename $(notdir $(wildcard tools/scripts/packages/interop-*.txt)))

# OpenSearch refuses to run as root, so root's copy must be where another user can read it.
USER_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
INTEROP_CACHE ?= $(if $(filter 0,$(shell id -u)),/var/cache,$(USER_CACHE))/holdfast-interop
OPENSEARCH_VERSION := 3.5.0
OPENSEARCH_PREFIX = $(INTEROP_CACHE)/opensearch-$(OPENSEARCH_VERSION)
# The server wants this folder and the package lacks it. Made last, it marks a whole installation.
OPENSEARCH_PLUGINS = $(OPENSEARCH_PREFIX)/libexec/opensearch/plugins

BUCKET_PACKAGES := seaweedfs=4.18 duckdb-cli=1.5.1
BUCKET_PREFIX = $(INTEROP_CACHE)/seaweedfs-4.18-duckdb-1.5.1
WEED ?= $(BUCKET_PREFIX)/bin/weed
DUCKDB ?= $(BUCKET_PREFIX)/bin/duckdb

KUBERNETES_PACKAGES := kubernetes-server=1.34 etcd
KUBERNETES_PREFIX ?= $(INTEROP_CACHE)/kubernetes-1.34

.PHONY: interop interop-peers bucket-peers

interop: $(BINARY) interop-peers
	OPENSEARCH_PREFIX=$(OPENSEARCH_PREFIX) WEED=$(WEED) DUCKDB=$(DUCKDB) \
		KUBERNETES_PREFIX=$(KUBERNETES_PREFIX) \
		$(PYTEST) -n 2 --dist loadfile --timeout=300 test/interop $(TESTS)

interop-peers: bucket-peers
	tools/scripts/install-packages.sh test $(INTEROP_LISTS)
	@if [ ! -d $(OPENSEARCH_PLUGINS) ] && command -v micromamba >/dev/null; then \
		echo "Installing OpenSearch in $(OPENSEARCH_PREFIX)"; \
		micromamba create --quiet --yes --prefix $(OPENSEARCH_PREFIX) --override-channels \
			--channel conda-forge opensearch=$(OPENSEARCH_VERSION) && \
		mkdir $(OPENSEARCH_PLUGINS); \
	fi
	@if [ ! -x $(KUBERNETES_PREFIX)/bin/kube-apiserver ] && command -v micromamba >/dev/null; then \
		echo "Installing Kubernetes in $(KUBERNETES_PREFIX)"; \
		micromamba create --quiet --yes --prefix $(KUBERNETES_PREFIX) --override-channels \
			--channel conda-forge $(KUBERNETES_PACKAGES); \
	fi

bucket-peers:
	@if [ ! -x $(WEED) -o ! -x $(DUCKDB) ] && command -v micromamba >/dev/null; then \
		echo "Installing SeaweedFS and DuckDB in $(BUCKET_PREFIX)"; \
		micromamba create --quiet --yes --prefix $(BUCKET_PREFIX) --override-channels \
			--channel conda-forge $(BUCKET_PACKAGES); \
	fi
