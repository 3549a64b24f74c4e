"""A second device, simulated: its tensors compute on the CPU, but refuse what CUDA's refuse."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.data.table import Table
from deep_gnnwr.core.progress import SILENT
from deep_gnnwr.core.training import planning
from deep_gnnwr.core.worker.products import PRODUCTS, compute
from deep_gnnwr.tests.helpers import survey

OTHER, CPU = torch.device("meta"), torch.device("cpu")  # a name that any build of torch accepts
T = torch.Tensor


def is_away(tensor):
    return getattr(tensor, "away", False)


class SecondDevice(TorchFunctionMode):
    """Marks each tensor that would be on the other device."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func == T.device.__get__:
            return OTHER if is_away(args[0]) else CPU
        if func == T.data.__set__:  # how a module moves its parameters
            args[0].away = is_away(args[1])
        if func is torch._has_compatible_shallow_copy_type:
            return True
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, T)]
        away, given = any(map(is_away, tensors)), kwargs.pop("device", None)
        if func is T.cpu:
            given = CPU
        elif func is T.to and isinstance(args[-1], T) and len(args) > 1:
            given, args = OTHER if is_away(args[1]) else CPU, (args[0], args[1].dtype)
        elif func is T.to and len(args) > 1 and isinstance(args[1], torch.device):
            given, args = args[1], (args[0], CPU, *args[2:])
        elif away and func in (T.numpy, T.__array__):
            raise TypeError("A tensor on the other device was read as an array.")
        elif away and not self._may_mix(func, args, tensors):
            raise RuntimeError(f"{func.__name__} got tensors on two devices.")
        away, result = away if given is None else given == OTHER, func(*args, **kwargs)

        def marked(tensor):
            if is_away(tensor) != away:
                tensor = tensor.clone() if any(tensor is each for each in tensors) else tensor
                tensor.away = away
            return tensor

        return tree_map_only(T, marked, result)

    @staticmethod
    def _may_mix(func, args, tensors):
        """As in CUDA, a single number and an index may come from the CPU."""
        if func in (T.__getitem__, T.__setitem__):
            tensors = [each for each in (args[0], *args[2:]) if isinstance(each, T)]
        return all(is_away(each) or each.ndim == 0 for each in tensors)


def test_the_simulated_device_refuses_what_cuda_does():
    with SecondDevice():
        here, there = torch.ones(2), torch.ones(2).to(OTHER)
        assert (2 * there).device == OTHER and (there.cpu() + here).numpy().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            here + there.exp()
        with pytest.raises(TypeError, match="as an array"):
            there[:1].numpy()


@pytest.mark.parametrize("preset", ["gwr", "kriging"])
def test_a_classic_presets_coefficients_stay_on_the_models_device(preset):
    x, y, coords = survey(60)
    columns = {"a": x[:, 0], "b": x[:, 1]}
    model = DeepGNNWR(preset).fit(columns, y, coords).model_
    prepare, group = PRODUCTS["coefficients"]

    def coefficients(model):
        return compute(model, prepare(model), group, Table(coords + 5, columns), [], SILENT)

    with SecondDevice():
        moved = model.on(OTHER)
        assert prepare(moved).model.panel.samples.y.device == OTHER
        there = coefficients(moved)
    for name, values in coefficients(model).items():
        np.testing.assert_allclose(there[name], values, rtol=1e-6)


@pytest.mark.parametrize(("rows", "covariates"), [(90, "ab"), (340, "ab"), (650, "")])
def test_the_default_trains_and_maps_there_as_it_does_here(rows, covariates, monkeypatch):
    x, y, coords = survey(rows)
    cells = np.indices((48, 48)).reshape(2, -1).T * 2.0
    known, new = (dict(zip(covariates, e.T, strict=False)) for e in (x, np.cos(cells)))

    def mapped():
        model = DeepGNNWR(steps=3).fit(known or None, y, coords).model_
        prepare, group = PRODUCTS["predictions"]
        product = prepare(model, [5], None, True)
        return model, compute(model, product, group, Table(cells, new), [], SILENT)

    here = mapped()[1]
    monkeypatch.setattr(planning, "choose_device", lambda *_: OTHER)
    with SecondDevice():
        model, there = mapped()
        assert model.panel.samples.y.device == OTHER
    for name, values in here.items():
        np.testing.assert_allclose(there[name], values, rtol=1e-3)
