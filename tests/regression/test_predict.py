"""Matching the rows to predict with the model."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitcast import InvalidInput
from fitcast.v1.predict_pb2 import PredictRequest
from tests.regression.oracles import dummies, plain, shops, weights_of, with_ones

FRAME = shops()
X, Y = plain()


@pytest.fixture(scope="module")
def model(client):
    return client.solve_normal_equation(FRAME, "sales", categorical="staff")


@pytest.fixture(scope="module")
def expected():
    design = with_ones(dummies(FRAME.drop(columns="sales"), ["staff"]))
    return design @ np.linalg.lstsq(design, FRAME.sales)[0]


@pytest.fixture(scope="module")
def dense(client):
    return client.solve_normal_equation(X, Y)


def test_columns_are_matched_by_name(model, expected):
    assert_allclose(model.predict(FRAME.assign(extra=np.nan).iloc[:, ::-1]), expected)
    with pytest.raises(InvalidInput, match="no column 'city'"):
        model.predict(FRAME.drop(columns="city"))


def test_one_row_and_very_many(model, expected):
    assert_allclose(model.predict(FRAME[5:6]), expected[5:6])
    rows = np.arange(300_000) % len(FRAME)
    assert_allclose(model.predict(FRAME.iloc[rows]), expected[rows])


@pytest.mark.parametrize(
    "spell", [float, str, lambda level: f"{level}.0"], ids=["1.0", "'1'", "'1.0'"]
)
def test_a_numeric_level_matches_however_it_is_spelt(model, expected, spell):
    assert_allclose(model.predict(FRAME.assign(staff=FRAME.staff.map(spell))), expected)


@pytest.mark.parametrize(
    ("column", "new", "baseline"), [("city", "Sion", "Bern"), ("staff", 99, 1)]
)
def test_an_unseen_level(model, column, new, baseline):
    rows = FRAME.assign(**{column: new})
    with pytest.raises(InvalidInput, match=f"'{column}' has the value '{new}' in row 0"):
        model.predict(rows)
    assert_allclose(
        model.predict(rows, unseen="baseline"), model.predict(FRAME.assign(**{column: baseline}))
    )


@pytest.mark.parametrize(
    ("column", "cell"), [("area", np.nan), ("area", np.inf), ("area", 1.7e308), ("city", None)]
)
def test_a_bad_cell_is_named(model, column, cell):
    rows = FRAME.copy()
    rows.loc[9, column] = cell
    with pytest.raises(InvalidInput, match=f"'{column}' has .* in row 9 "):
        model.predict(rows, unseen="baseline")


def test_an_array_is_matched_by_position(client, dense):
    named = client.solve_normal_equation(FRAME, "sales", features=["staff", "area"])
    assert_allclose(named.predict(np.array([[2, 50]])), [weights_of(named) @ [1, 2, 50]])
    with pytest.raises(InvalidInput, match="4 columns, but the model has 3 features"):
        dense.predict(np.ones((2, 4)))
    with pytest.raises(InvalidInput, match="'x2' has a missing value in row 1 "):
        dense.predict(np.array([[1, 1, 1], [1, 1, np.nan]]))


def test_an_array_laid_out_as_in_training(client):
    model = client.solve_normal_equation(X, Y, features=["x2", "x0"])
    assert_allclose(model.predict(X), with_ones(X[:, [2, 0]]) @ weights_of(model))


def test_plain_messages_and_nested_intervals(stub, dense):
    table = {"matrix": {"width": 3, "values": X[0].tolist()}}

    reply = stub.Predict(PredictRequest(model=dense.name, table=table, levels=[60, 95]))

    (value,), (inner, outer) = reply.values.values, reply.intervals
    assert value == pytest.approx(dense.intercept + X[0] @ dense.coefficients)
    assert outer.low.values[0] < inner.low.values[0] < value
    assert value < inner.high.values[0] < outer.high.values[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({}, "table is empty"), ({"windows": {"width": 3}}, "windows is for forecasters")],
)
def test_requests_that_do_not_suit_a_regression(stub, dense, fields, message):
    with pytest.raises(grpc.RpcError, match=message) as refusal:
        stub.Predict(PredictRequest(model=dense.name, **fields))
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
