"""Where a registry's part of a name ends and an owner's begins."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList


@cache
def load_suffix_list() -> PublicSuffixList:
    return PublicSuffixList()


@lru_cache(maxsize=4096)
def registered_domain(name: str) -> str:
    """The name just below the public suffix; a public suffix is its own."""
    return load_suffix_list().privatesuffix(name) or name
