import numpy as np
import pytest

from deep_gnnwr.core import InputError
from deep_gnnwr.core.data.columns import as_classes, as_numbers, holds_numbers, likely_fill
from deep_gnnwr.core.naming import fresh_names, match_names, quantile_name


def text(*cells):
    return np.array(cells, dtype=object)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (text(" 1.5", "", "NA", "-2e3", "inf"), [1.5, np.nan, np.nan, -2000, np.nan]),
        (text("1,5", "1,234", "7"), [1.5, 1.234, 7]),
        (text("1.234,5", "1 000"), [1234.5, 1000]),
        (text("1,234.5", "\u22123"), [1234.5, -3]),
        (text("0,125", "1,250"), [0.125, 1.25]),
        (text("1970-01-03", "1970-01-01T12:00:00Z", "1970/01/02"), [2, 0.5, 1]),
    ],
)
def test_text_becomes_numbers(cells, expected):
    assert holds_numbers(cells)
    np.testing.assert_allclose(as_numbers("f", cells), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (text("950", "1.250", "12.500"), "'f' has the value '1.250'"),
        (text("1,234", "12"), "'f' has the value '1,234'"),
        (text(*map(str, range(30)), "<0.2"), "'f' .* '<0.2'"),
        (text("01/02/2024", "03/04/2024"), "2024-12-31"),
        (text("3 March 2024", "Apr 5, 2024"), "2024-12-31"),
        (text("2024-13-45"), "date"),
    ],
)
def test_doubtful_text_is_refused_by_name(cells, message):
    assert holds_numbers(cells)
    with pytest.raises(InputError, match=message):
        as_numbers("f", cells)


def test_words_and_padded_codes_are_classes():
    assert not holds_numbers(text("clay", "sand", "7")) and not holds_numbers(
        text("01", "02", "10")
    )
    assert as_classes(text("03", "3.0", "", "NA"))[0] == ["3", "NA"]
    labels, codes = as_classes(np.array([3.0, np.nan, 2.5]))
    assert labels == ["3", "2.5"] and codes.tolist() == [0, -1, 1]


def test_a_fill_value_is_told_from_a_genuine_one():
    values = np.array([1, 70, -9999, -3.4e38, 1e20, 255, np.nan])
    assert likely_fill(values, 0, 30).tolist() == [False, False, True, True, True, True, False]
    assert not likely_fill(np.array([-9999.0, 255, 9999]), -12000, 8000).any()


def test_names_match_only_where_one_fits():
    assert match_names(["population", "Elevation_m", "x"], ["POPULATION", "elevation_"]) == {
        "population": "POPULATION",
        "Elevation_m": "elevation_",
    }
    with pytest.raises(InputError, match="sqft_living15"):
        match_names(["sqft_living", "sqft_living15"], ["sqft_livin", "sqft_liv_1"])


def test_new_names_fit_ten_bytes_and_overwrite_nothing():
    wanted = [
        "pred_mean",
        "pred_q5",
        quantile_name(97.5),
        "b_sqft_living",
        "b_sqft_living15",
        "b_высота_м",
    ]
    names = list(fresh_names(wanted, ["PRED_MEAN", "pred_q5"]).values())
    assert names[:3] == ["pred_mean2", "pred_q5_2", "pred_q97_5"]
    assert len(set(names)) == len(wanted) and all(len(name.encode()) <= 10 for name in names)


def test_a_cut_name_is_not_taken_from_its_numbered_twin():
    with pytest.raises(InputError, match="populati_1"):
        match_names(["population_2020"], ["population", "populati_1"])


def test_true_and_false_as_text_are_numbers():
    assert as_numbers("f", text("true", "FALSE")).tolist() == [1, 0]


def test_one_word_typed_in_several_ways_is_one_class():
    cells = text("Löss", "lo\u0308ss", "LÖSS. ", "Qa", "QA")
    assert as_classes(cells)[1].tolist() == [0, 0, 0, 1, 2]
