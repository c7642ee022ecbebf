import random
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.studies.pools import spread, stratified_sample
from tests.support.pools import pool_of


@given(st.text("abcd", min_size=1), st.data())
def test_sample_gives_each_theme_its_share_to_within_one(themes, data):
    size = data.draw(st.integers(1, len(themes)))
    sample = stratified_sample(pool_of(themes), size, random.Random(size))
    assert len(set(sample)) == size
    drawn = Counter(candidate.theme for candidate in sample)
    assert all(abs(drawn[theme] - themes.count(theme) * size / len(themes)) < 1 for theme in "abcd")


def test_every_response_has_the_same_chance_of_being_sampled():
    rng, pool = random.Random(0), pool_of("abbbcccccc")
    drawn = Counter(candidate for _ in range(3000) for candidate in stratified_sample(pool, 3, rng))
    assert [drawn[candidate] / 3000 for candidate in pool] == pytest.approx([0.3] * 10, abs=0.03)


def test_every_response_is_as_likely_to_come_early_in_a_spread_order():
    sizes, rng = [1, 1, 1, 2, 5], random.Random(0)
    pool = pool_of("ab" * 10, [conversation for conversation, size in enumerate(sizes * 4) for _ in range(size)])
    early = Counter(candidate for _ in range(1500) for candidate in spread(pool, rng).at(slice(10)))
    assert [early[candidate] / 1500 for candidate in pool] == pytest.approx([0.25] * len(pool), abs=0.05)


def slow_sample(candidates, size, rng):
    ordered = sorted(candidates, key=lambda one: (one.theme, rng.random()))
    start = rng.randrange(len(ordered))
    return [ordered[(start + step * len(ordered)) // size] for step in range(size)]


def slow_spread(candidates, rng):
    themes, places = defaultdict(lambda: defaultdict(list)), {}
    for one in rng.sample(candidates, len(candidates)):
        themes[one.theme][one.conversation_id].append(one)
    for conversations in themes.values():
        start = rng.random()
        for step, own in enumerate(rng.sample(list(conversations.values()), len(conversations))):
            offset = (start + step) / len(conversations)
            places |= {one: (offset + n) / len(own) for n, one in enumerate(own)}
    return sorted(candidates, key=places.get)


@given(st.text("abcd", min_size=12, max_size=12), st.lists(st.integers(0, 11), min_size=1), st.integers(0, 10**6))
def test_a_seed_draws_what_it_does_by_the_plain_definitions(themes, conversations, seed):
    pool, size = pool_of(themes, conversations), 1 + seed % len(conversations)
    assert list(spread(pool, random.Random(seed))) == slow_spread(list(pool), random.Random(seed))
    assert list(stratified_sample(pool, size, random.Random(seed))) == slow_sample(
        list(pool), size, random.Random(seed)
    )
