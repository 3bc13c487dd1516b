"""Finding rows on one shelf by their words and by their meaning.

A shelf is one chat's turns or one agent's documents. No query reaches past it.
"""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bridge.host import Host
from bridge.models.catalog import Profile
from bridge.models.embedding import Embedder, Vector

_EVERYTHING = 2**62
# Each word counts by how rare it is. Reading at most 200 rows a word bounds the time in a big
# chat; `materialized` keeps that limit from tempting the planner into scanning the table.
_BY_WORDS = r"""
    with single as (
        select quote_literal(lexeme) as term from unnest(to_tsvector('english', :text))
        where strpos(lexeme, '\') = 0 order by length(lexeme) desc limit 12
    ), terms as (
        select cast(term as tsquery) as term from single
        union select cast(string_agg(term, ' & ') as tsquery) from single having count(*) > 1
    ), hits as (
        select term, id, ln(1 + 200.0 / count(*) over (partition by term)) as weight
        from terms, lateral (
            with found as materialized (
                select id from vaultline.{table} where words @@ (term && cast(:shelf as tsquery))
            ) select id from found where id < :before limit 200
        ) as some_of
    ), weights as (
        select distinct term, weight from hits
    ), best as (
        select id from hits group by id order by sum(weight) desc, id desc limit 60
    )
    select id from best join vaultline.{table} using (id) join weights on words @@ term
    group by id order by sum(weight * (1 + ts_rank(words, term, 1))) desc, id desc limit :most
"""
_BY_MEANING = """
    select id, cast(embedding as vector({size})) <=> cast(:vector as vector({size})) as distance
    from vaultline.{table}_vectors
    where shelf = :part and id < :before and exists (
        select from vaultline.shelves where shelf = :shelf and model = :model and size = {size}
    ) and (select set_config('hnsw.ef_search', '100', true)) is not null
    order by distance limit :most
"""


class Shelf(NamedTuple):
    table: Literal["memory", "passages"]
    agent: str
    chat: str = ""

    @property
    def name(self) -> str:
        """The tables' `words` columns hold the same digest, as a word of every row."""
        return hashlib.md5(f"{self.agent}/{self.chat}".encode(), usedforsecurity=False).hexdigest()

    @property
    def echoes(self) -> str:
        """Where the vectors of messages go that say nearly what an earlier one said.

        A chat repeats itself, and its repeats would crowd out the thing that was said once.
        """
        return f"{self.name}_echo"


def literal(vector: Vector, brackets: str = "[]") -> str:
    return brackets[0] + ",".join(f"{number:.6f}" for number in vector) + brackets[1]


class Search:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._has_vectors = False
        self._checked = float("-inf")

    async def model(self, profile: Profile) -> str | None:
        """The embedding model, if there is one and Postgres has pgvector."""
        model = self._host.use(Embedder).model(profile)
        if model and not self._has_vectors and time.monotonic() - self._checked > 60:
            self._has_vectors = await self._host.db.value("select to_regtype('vector') is not null")
            self._checked = time.monotonic()
        return model if self._has_vectors else None

    async def by_meaning(
        self,
        shelf: Shelf,
        profile: Profile,
        text: str,
        most: int,
        *,
        before: int = _EVERYTHING,
        least: float = 0.2,
        echoes: bool = False,
    ) -> list[int]:
        """The nearest rows with at least that cosine similarity, best first."""
        model = await self.model(profile)
        if not (vector := model and await self._host.use(Embedder).query(profile, text)):
            return []
        rows = await self._host.db.rows(
            _BY_MEANING.format(table=shelf.table, size=len(vector)),
            shelf=shelf.name,
            part=shelf.echoes if echoes else shelf.name,
            vector=literal(vector),
            model=model,
            most=most,
            before=before,
        )
        return [row.id for row in rows if 1 - row.distance >= least]

    async def by_words(
        self, shelf: Shelf, text: str, most: int, *, before: int = _EVERYTHING
    ) -> list[int]:
        statement = _BY_WORDS.format(table=shelf.table)
        given = {"shelf": shelf.name, "text": text, "most": most, "before": before}
        return [row.id for row in await self._host.db.rows(statement, **given)]


def fused(*rankings: Sequence[int]) -> list[int]:
    """One ranking from several, by reciprocal rank."""
    scores: dict[int, float] = {}
    for ranking in rankings:
        for rank, item in enumerate(ranking):
            scores[item] = scores.get(item, 0) + 1 / (10 + rank)
    return sorted(scores, key=lambda item: -scores[item])


def words(text: str) -> set[str]:
    return {word.rstrip("s") for word in re.findall(r"[^\W_]{3,}", text.lower())}


def by_overlap(texts: Sequence[str], query: str, most: int) -> list[int]:
    """The positions of the texts that share the query's rarest words. For use with no database."""
    asked = words(query) - words("the and you what how who where when are was does for about")
    shared = [asked & words(text) for text in texts]
    counts = Counter(word for found in shared for word in found)
    scores = {i: sum(1 / counts[word] for word in found) for i, found in enumerate(shared) if found}
    return sorted(scores, key=lambda index: (-scores[index], -index))[:most]
