"""Gradients against PyTorch's autograd."""

import itertools
import re
import subprocess

import numpy as np
import pytest
import torch

from bench.paths import BUILD, ROOT
from support import gradient_cases as cases
from support.gradients import Tracer, differentiate, expose_weights

# They load the library into Python, which a sanitized build does not allow.
pytestmark = pytest.mark.unsanitized

FP32_TOLERANCE = 1e-4
FP16_TOLERANCE = 0.03


def by_name(families):
    return pytest.mark.parametrize("family", families, ids=lambda family: family.__name__)


def run_pair(anekit, forward, backward, inputs):
    def run(model, known):
        ports = anekit.json("info", model)["functions"][0]["inputs"]
        return anekit.run_model(model, {port["name"]: known[port["name"]] for port in ports})

    return run(backward, inputs | run(forward, inputs))


@by_name(cases.FAMILIES)
def test_one_model_with_constant_weights(anekit, tmp_path, family):
    tracer = Tracer()
    family(tracer)
    path, inputs, expected = tracer.finish(tmp_path)
    (model,) = differentiate(path, tmp_path)
    assert tracer.mismatches(anekit.run_model(model, inputs), expected, FP32_TOLERANCE) == []


@by_name(cases.FAMILIES)
def test_a_pair_with_exposed_weights(anekit, tmp_path, family):
    tracer = Tracer(exposes_weights=True)
    family(tracer)
    path, inputs, expected = tracer.finish(tmp_path)
    forward, backward = differentiate(path, tmp_path, as_pair=True)
    got = run_pair(anekit, forward, backward, inputs)
    assert tracer.mismatches(got, expected, FP32_TOLERANCE) == []


def test_every_rule_has_a_case():
    tracer = Tracer()
    for family in cases.FAMILIES:
        family(tracer)
    table = (ROOT / "src/passes/differentiate/rules.def").read_text()
    ops = set(re.findall(r"^AK_GRADIENT\((\w+),", table, re.MULTILINE))
    assert ops == tracer.program.ops
    manual = (ROOT / "docs/autodiff.md").read_text()
    assert {op for op in ops if f"`{op}`" not in manual} == set()


@by_name([cases.transformer, cases.cnn])
@pytest.mark.parametrize("exposes", [False, True], ids=["constants", "exposed"])
@pytest.mark.parametrize("chip", ["m1", "m4"])
def test_networks_are_one_ane_segment(anekit, tmp_path, family, exposes, chip):
    tracer = Tracer("float16", exposes)
    family(tracer)
    path, inputs, expected = tracer.finish(tmp_path)
    (model,) = differentiate(path, tmp_path)
    report = anekit.json("run", model, "--engine", "sim", "--chip", chip, "--random-inputs")
    assert (report["segments"], list(report["placement"])) == (1, ["sim"])
    got = anekit.run_model(model, inputs, "--chip", chip, engine="sim")
    assert tracer.mismatches(got, expected, FP16_TOLERANCE) == []


@pytest.mark.parametrize("size", [2.0**-4, 1.0, 1000.0])
def test_rms_norm_holds_in_fp16_at_any_size(anekit, tmp_path, size):
    """Op by op, the cube of the root is below the least fp16 from a size of 256."""
    tracer = Tracer("float16")
    cases.rms_norm(tracer, tracer.given(np.random.default_rng(1).standard_normal((8, 768)) * size))
    path, inputs, expected = tracer.finish(tmp_path)
    got = anekit.run_model(differentiate(path, tmp_path)[0], inputs, engine="sim")
    assert tracer.mismatches(got, expected, 0.005) == []


@pytest.mark.parametrize("engine", ["cpu", "sim"])
def test_the_example_learns_and_saves_what_it_learnt(anekit, tmp_path, engine):
    command = [BUILD / "train_network", engine, tmp_path / "trained"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", printed)]
    assert losses[0] > 1
    assert losses[-1] < 0.05
    spirals = np.arange(96) % 3
    radii = np.linspace(0.3, 1.9, 96)
    angles = 2.5 * radii + 2 * np.pi * spirals / 3
    points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1).astype(np.float32)
    inputs = {"points": points, "labels": np.eye(3, dtype=np.float32)[spirals]}
    assert (anekit.run_model(tmp_path / "trained", inputs)["scores"].argmax(1) == spirals).all()


def as_converted(module):
    """Folds the batch norms, as coremltools did. MIL knows no frozen padding token."""
    for parent in list(module.modules()):
        if isinstance(parent, torch.nn.Embedding):
            parent.padding_idx = None
        for (first, conv), (second, norm) in itertools.pairwise(list(parent.named_children())):
            if isinstance(norm, torch.nn.BatchNorm2d):
                setattr(parent, first, torch.nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, torch.nn.Identity())
    return module


def share_weights(module, weights):
    """Finds each parameter by its values, and gives it their rounded form."""
    shared = {}
    for parameter, (key, array) in itertools.product(module.parameters(), weights.items()):
        if array.shape == parameter.shape:
            rounded = torch.tensor(array).float()
            if (rounded - parameter).norm() < 2e-3 * parameter.norm():
                parameter.data = rounded
                shared[key] = parameter.requires_grad_()
    return shared


@pytest.mark.long
@pytest.mark.parametrize(("name", "least"), [("resnet18", 43), ("minilm", 90)])
def test_a_converted_model_with_all_its_weights(anekit, hub_model, tmp_path, name, least):
    from bench.networks import network

    workload, source = hub_model(name), network(name)
    exposed, weights = expose_weights(workload.package, tmp_path)
    module = as_converted(source.module.eval())
    leaves = share_weights(module, weights)
    tensors = {key: torch.tensor(array) for key, array in source.inputs.items()}
    for key, tensor in tensors.items():
        if tensor.is_floating_point():
            tensors[key] = leaves[key] = tensor.half().float().requires_grad_()
    output = module(*tensors.values())
    seed = torch.randn(output.shape, generator=torch.manual_seed(0)).half().float() / 16
    output.backward(seed)

    (model,) = differentiate(exposed, tmp_path)
    inputs = {**source.inputs, **weights, f"{source.output}_grad": seed.numpy()}
    got = anekit.run_model(model, inputs)
    assert len(leaves) >= least
    # The floor is for the biases of keys, whose true gradient is 0.
    errors = {
        key: float((torch.tensor(got[f"{key}_grad"]) - leaf.grad).norm() / (leaf.grad.norm() + 0.1))
        for key, leaf in leaves.items()
    }
    print(f"{len(errors)} gradients; largest error {max(errors.values()):.2g}")
    assert {key: error for key, error in errors.items() if not error < 2e-3} == {}
