"""Conditions that have an index behind them, and the cheap questions that tell which should lead a query."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from postbay.storage.filters import Bound
from postbay.storage.scope import Scope
from postbay.storage.search.index import Sql, TextIndex, scope_word
from postbay.storage.search.query import Term
from postbay.storage.transaction import Transaction

FEW = 2000  # so few rows can be fetched whole and sorted
_MAX_SCOPE_WORDS = 50


@dataclass(frozen=True, slots=True)
class Lead:
    keys: Sql  # selects `key` from the index
    check: Sql  # tests the row `m` instead
    in_key_order: bool = True


def all_of(conditions: Sequence[Sql]) -> Sql:
    parameters = [value for condition in conditions for value in condition.parameters]
    return Sql(" AND ".join(condition.text for condition in conditions) or "1 = 1", parameters)


def narrowed(keys: Sql, conditions: Sequence[Sql] = ()) -> Sql:
    """Those of the keys that meet conditions on `key`."""
    where = all_of(conditions)
    return Sql(
        f"SELECT key FROM ({keys.text}) AS wider WHERE {where.text}", [*keys.parameters, *where.parameters]
    )


def at_most(rows: Sql, most: int) -> Sql:
    return Sql(f"{rows.text} LIMIT {most}", rows.parameters)


async def count_up_to(tx: Transaction, rows: Sql, most: int) -> int:
    sql = f"SELECT count(*) FROM ({at_most(rows, most).text}) AS counted"
    return int(await tx.value(sql, *rows.parameters))


async def is_few(tx: Transaction, rows: Sql) -> bool:
    return await count_up_to(tx, rows, FEW) < FEW


async def span_of(tx: Transaction, lead: Lead) -> list[Bound]:
    """From its lowest key to its highest."""
    source = f"FROM ({lead.keys.text}) AS spanned"
    if lead.in_key_order:  # asked alone, each end is one look-up
        ends = [
            await tx.value(f"SELECT {end}(key) {source}", *lead.keys.parameters) for end in ("min", "max")
        ]
    else:
        ends = [*(await tx.rows(f"SELECT min(key), max(key) {source}", *lead.keys.parameters))[0]]
    return [("key", ">=", ends[0] or 0), ("key", "<=", ends[1] or 0)]


def text_matches(index: TextIndex, scope: Scope, terms: Sequence[Term], *, scored: bool = False) -> Sql:
    narrow = scope.inbox_ids and len(scope.inbox_ids) <= _MAX_SCOPE_WORDS
    owners = scope.inbox_ids if narrow and scope.inbox_ids else [scope.workspace_id]
    return index.matches(terms, [scope_word(owner) for owner in owners], scored=scored)


def without_text(index: TextIndex, scope: Scope, term: Term, span: Sequence[Sql]) -> Sql:
    """A condition on `m`. It holds only for keys in the span, and reads no more of the index than that."""
    found = narrowed(text_matches(index, scope, [replace(term, excluded=False)]), span)
    return Sql(index.lacking("m.key", found.text), found.parameters)
