"""The declared format of models, and the code that must agree with it."""

import dataclasses
import pkgutil

import numpy as np
import pytest

from phm_dask.detection.calibration import Calibration
from phm_dask.storage import trees
from phm_dask.storage.schema import constants, records


def test_the_code_has_the_constants_that_stored_weights_depend_on():
    for name, declared in constants().items():
        actual = pkgutil.resolve_name(name)
        if isinstance(np.ravel(declared)[0], str):
            assert list(actual) == declared, name
        else:
            np.testing.assert_allclose(actual, declared, atol=1e-9, err_msg=name)


def test_each_record_covers_its_class_and_names_known_types():
    known = {*records(), "float", "int", "str", "bool", "none"}
    for name, record in records().items():
        if record.fields:
            own = {field.name for field in dataclasses.fields(record.kind) if field.init}
            assert {field.attribute for field in record.fields.values()} == own, name
        for field in record.fields.values():
            assert all(kind in known or kind.endswith("]") for kind in field.types), name


@pytest.mark.parametrize("weights", [np.zeros(2, np.int8), np.zeros((2, 2)), "text"])
def test_what_the_schema_forbids_is_neither_saved_nor_loaded(weights):
    with pytest.raises(TypeError):
        trees.fingerprint(Calibration(weights, 0.0))
    node = {"type": "Calibration", "fields": {"weights": {"array": None}, "bias": 0.0}}
    with pytest.raises(TypeError):
        trees.decode(node, ["Calibration"], lambda _: weights)


def test_a_record_is_built_only_where_the_schema_expects_it():
    node = {"type": "Grid", "fields": {"rows": 1, "columns": 1, "samples": 1}}
    assert trees.decode(node, ["Grid"], np.asarray).rows == 1
    with pytest.raises(TypeError):
        trees.decode(node, ["Calibration"], np.asarray)
