from support.cache_fixtures import cache, net, no_unexpected_warnings, seed, seeds  # noqa: F401
