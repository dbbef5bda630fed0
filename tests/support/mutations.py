"""Valid documents with a few values replaced, removed or swapped."""

import copy

from hypothesis import strategies as st

_JUNK = st.sampled_from(
    [
        *(None, True, False, 0, -1, 2**70, 1.5, 1e300, "", " ", "x", "a.b", "../..", "\0", "北京", "9" * 400),
        *(
            "0001-01-01T00:00:00+14:00",
            "9999-12-31T23:59:59-14:00",
            "2026-04-17",
            "2026-02-30",
            "error",
            "pass",
        ),
        *([], {}, [None], [[]], ["x"], {"x": 1}),
    ]
)


def _places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield value, key
        yield from _places(item)


@st.composite
def mutated(draw, document):
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(document))
        if not places:
            break
        # Not `sampled_from`, which favours the first few.
        choose = draw(st.randoms(use_true_random=True)).choice
        (holder, key), (other, other_key) = choose(places), choose(places)
        action = draw(st.sampled_from(["junk", "junk", "remove", "borrow"]))
        if action == "remove":
            del holder[key]
        else:
            holder[key] = copy.deepcopy(draw(_JUNK) if action == "junk" else other[other_key])
    return document
