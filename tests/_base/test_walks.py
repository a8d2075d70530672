import random

from visualizable._base.walks import grouped, postorder, reach, walk

DIAMOND = {"a": "bc", "b": "d", "c": "d", "d": "", "apart": "a"}


def test_each_item_comes_once_and_in_order():
    assert "".join(walk("a", DIAMOND.get)) == "abdc"
    assert "".join(postorder("a", DIAMOND.get)) == "dbca"
    assert reach("cb", DIAMOND.get) == set("bcd")


def test_a_caller_may_stop_before_an_item_is_followed():
    assert next(walk("x", DIAMOND.__getitem__)) == "x"


def test_items_that_cannot_be_hashed():
    inner = []
    outer = [inner, inner]
    inner.append(outer)
    assert [id(one) for one in walk([outer], iter, key=id)] == [id(outer), id(inner)]


def test_a_chain_that_is_deeper_than_the_stack():
    following = lambda number: [number + 1] if number < 9999 else []
    assert list(walk([0], following)) == list(postorder([0], following))[::-1] == list(range(10000))


def test_only_a_cycle_puts_an_item_before_what_it_leads_to():
    chance = random.Random(0)
    for _ in range(200):
        edges = {node: chance.sample(range(9), chance.randrange(3)) for node in range(9)}
        order = list(postorder([0, 1], edges.get))
        assert sorted(order) == sorted(walk([0, 1], edges.get))
        for node in order:
            for later in set(edges[node]) & set(order[order.index(node) :]):
                assert node in reach([later], edges.get)


def test_groups_keep_their_order():
    assert list(grouped(zip("bab", range(3))).items()) == [("b", [0, 2]), ("a", [1])]
