import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth.api.pod import Resources
from berth.api.quantity import amounts, format_amount, milli, whole


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("250m", 250),
        ("2", 2000),
        (".5", 500),
        ("5.", 5000),
        ("+1k", 10**6),
        ("1.5Gi", 1536 * 2**20 * 1000),
        ("12e3", 12 * 10**6),
        ("1E-3", 1),
        ("1E", 10**21),
        ("100u", 1),
        ("1001u", 2),
        ("9007199254740993", 9007199254740993000),
    ],
)
def test_a_quantity_is_exact_and_rounds_up(text, thousandths):
    assert milli(text) == thousandths


@pytest.mark.parametrize("text", ["", "m", ".", "-1", "1GB", "1K", "1gi", "1 Gi", "1,5", "1e999", "NaN", "9" * 99])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        milli(text)


def test_cpu_counts_in_millicores_and_the_rest_in_whole_units():
    assert amounts({"cpu": "1.5", "memory": "1500m"}) == {"cpu": 1500, "memory": 2}
    assert whole("1Ki") == 1024


@pytest.mark.parametrize(("number", "millicores"), [(2, 2000), (0.1, 100), (1e-3, 1), (1e9, 10**12)])
def test_a_number_is_a_quantity(number, millicores):
    assert amounts(Resources(requests={"cpu": number}).requests) == {"cpu": millicores}


@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**20), st.sampled_from([1, 1000, 2**20, 10**9]))
def test_a_formatted_amount_reads_back_the_same(resource, count, unit):
    assert amounts({resource: format_amount(resource, count * unit)}) == {resource: count * unit}
