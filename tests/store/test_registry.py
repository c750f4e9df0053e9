import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitcast import Conflict, InvalidInput, NotFound
from fitcast.v1.model_pb2 import ListModelsRequest
from tests.support.work import X, failure, publish_line, slope_of, start_descent


def test_a_name_means_its_newest_version_and_a_handle_keeps_its_own(client, name):
    first, second = publish_line(client, name, 2), publish_line(client, name, 3)
    assert (first.version, second.version) == (1, 2)
    assert [slope_of(client, each) for each in (name, f"{name}@1", f"{name}@2")] == [3, 2, 3]
    assert first.predict([1.0]) == pytest.approx([2])


def test_a_number_is_never_reused(client, name):
    publish_line(client, name, 2), publish_line(client, name, 3)
    assert client.delete_model(name) == [1, 2]
    assert publish_line(client, name, 4).version == 3
    with pytest.raises(NotFound, match=f"{name}@2"):
        slope_of(client, f"{name}@2")


def test_an_alias_moves_and_rolls_back_past_deleted_versions(client, name):
    for slope in (1, 2, 3):
        client.set_alias(publish_line(client, name, slope).info.reference, "production")
        assert slope_of(client, f"{name}@production") == slope
    client.delete_model(f"{name}@2")
    assert client.rollback(name, "production") == 1
    assert slope_of(client, f"{name}@production") == 1
    with pytest.raises(Conflict, match="no earlier version"):
        client.rollback(name, "production")
    assert [info.aliases for info in client.models(name)] == [("production",), ()]
    client.remove_alias(name, "production")
    with pytest.raises(NotFound):
        slope_of(client, f"{name}@production")


def test_a_version_in_use_is_deleted_only_by_force(client, name):
    publish_line(client, name, 1), publish_line(client, name, 2)
    client.set_alias(f"{name}@1", "live")
    for doomed in (name, f"{name}@1", f"{name}@live"):
        with pytest.raises(Conflict, match=f"{name}@live"):
            client.delete_model(doomed)
    assert len(client.models(name)) == 2
    assert client.delete_model(f"{name}@1", force=True) == [1]
    with pytest.raises(NotFound):
        client.model(f"{name}@live")


def test_a_version_records_how_it_was_made(client, name):
    run = start_descent(client, rows=50, epochs=7, seed=5, name=name)
    run.result()
    model = client.model(name)
    assert (model.info.seed, model.info.run_id, model.info.kind) == (5, run.id, "linear")
    assert model.info.options["descent"]["optimizer"] == {"sgd": {"learning_rate": 1e-7}}
    assert model.info.metrics["mse"] == model.mse
    assert [epoch.loss for epoch in model.history()] == [epoch.loss for epoch in run.history]


def test_the_fingerprint_follows_the_data_however_it_is_batched(client):
    def fingerprint(data):
        return client.solve_normal_equation(data, "y").info.fingerprint

    table = {"x": X, "kind": list("abbaabab"), "y": X**2}
    halves = (
        {key: cells[rows] for key, cells in table.items()} for rows in (slice(1), slice(1, 8))
    )
    assert fingerprint(table) == fingerprint(halves)
    assert fingerprint(table) != fingerprint(table | {"kind": list("abbaabaa")})


def test_pages_cover_every_version_once(client, stub):
    for name in ("page", "page-b", "Page", "page.a", "page", "page_c"):
        publish_line(client, name, 1)
    request, seen = ListModelsRequest(page_size=2), []
    while True:
        page = stub.ListModels(request)
        assert len(page.models) <= 2
        seen += [(info.name, info.version) for info in page.models]
        if not page.next_page_token:
            break
        request.page_token = page.next_page_token
    assert seen == sorted(set(seen)) == [(info.name, info.version) for info in client.models()]
    assert "page_token" in failure(lambda: stub.ListModels(ListModelsRequest(page_token="?")))[2]


@pytest.mark.parametrize(
    "bad", ["../x", "a b", "x'; DROP TABLE models;--", "a\0", "é", "a" * 129, "a@1"]
)
def test_a_bad_name_is_refused(client, bad):
    with pytest.raises(InvalidInput, match="not a valid name"):
        publish_line(client, bad, 1)


def test_concurrent_trainings_get_distinct_versions(client, name):
    with ThreadPoolExecutor(8) as threads:
        models = list(threads.map(lambda slope: publish_line(client, name, slope), range(24)))
    assert sorted(model.version for model in models) == list(range(1, 25))
    assert [slope_of(client, model.info.reference) for model in models] == list(range(24))


def test_predict_never_sees_a_stale_alias_while_others_keep_it_cached(client, name):
    alias, done = f"{name}@live", threading.Event()
    publish_line(client, name, 1), publish_line(client, name, 2)
    client.set_alias(name, "live")

    def keep_predicting():
        while not done.is_set():
            assert slope_of(client, alias) in (1, 2)

    with ThreadPoolExecutor(2) as threads:
        others = [threads.submit(keep_predicting) for _ in range(2)]
        try:
            for version in [1, 2] * 20:
                client.set_alias(f"{name}@{version}", "live")
                assert slope_of(client, alias) == version
        finally:
            done.set()
    assert [other.result() for other in others] == [None, None]


_histories = count()


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from(["publish", "point", "delete"]), st.integers(1, 4)), max_size=10
    )
)
def test_any_history_matches_a_dictionary(client, steps):
    name, versions, alias, published = f"history{next(_histories)}", set(), None, 0
    for action, version in steps:
        with suppress(NotFound):
            if action == "publish":
                publish_line(client, name, published := published + 1)
            elif action == "point":
                client.set_alias(f"{name}@{version}", "a")
            else:
                client.delete_model(f"{name}@{version}", force=True)
        if action == "publish":
            versions.add(published)
        elif action == "point":
            alias = version if version in versions else alias
        else:
            versions.discard(version)
            alias = None if alias == version else alias
    expected = [(version, ("a",) * (version == alias)) for version in sorted(versions)]
    assert [(info.version, info.aliases) for info in client.models(name)] == expected
    assert not versions or slope_of(client, name) == max(versions)
