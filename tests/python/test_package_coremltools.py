"""The package on what coremltools makes, with the values that its `predict` takes and gives."""

import coremltools as ct
import numpy as np
import pytest
import torch
from coremltools.converters.mil import Builder as mb
from PIL import Image

import anekit as ak

IOS18 = ct.target.iOS18
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)


def convert(program, **options):
    options.setdefault("pass_pipeline", ct.PassPipeline.EMPTY)
    options.setdefault("compute_precision", ct.precision.FLOAT32)
    return ct.convert(program, minimum_deployment_target=IOS18, skip_model_load=True, **options)


def unary(shape, operation):
    return mb.program([mb.TensorSpec(shape)], opset_version=IOS18)(lambda x: operation(x))


def relu(*shape):
    return unary(shape, lambda x: mb.relu(x=x, name="y"))


class Doubler(torch.nn.Module):
    def forward(self, x):
        return x + x


class Accumulator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
        self.register_buffer("total", torch.zeros(1, 4))

    def forward(self, x):
        self.total += self.layer(x).sum(0, keepdim=True)
        return self.total * 2


def test_a_stateful_flexible_model_follows_pytorch():
    torch.manual_seed(0)
    module = Accumulator().eval().requires_grad_(False)
    converted = ct.convert(
        torch.jit.trace(module, torch.zeros(1, 4), check_trace=False),
        inputs=[ct.TensorType("x", (ct.RangeDim(1, 8), 4))],
        outputs=[ct.TensorType("y")],
        states=[ct.StateType(ct.TensorType(shape=(1, 4)), name="total")],
        minimum_deployment_target=IOS18,
        compute_units=ct.ComputeUnit.CPU_ONLY,
        skip_model_load=True,
    )
    model = ak.load(converted)
    assert model.engine == "cpu"
    state = model.make_state()
    module.total.zero_()
    for rows, dtype in [(3, torch.float32), (1, torch.bfloat16), (3, torch.float16)]:
        x = torch.rand(4, rows, dtype=dtype, requires_grad=True).T
        y = model.predict({"x": x}, state=state)["y"]
        assert y.dtype == np.float32
        np.testing.assert_allclose(y, module(x.detach().float()), atol=2e-2)
    np.testing.assert_allclose(state.read_state("total"), module.total, atol=1e-2)


def test_a_program_keeps_its_precision_and_stays_as_it_was():
    program = unary((2,), lambda x: mb.add(x=x, y=np.float32(1e-5), name="y"))
    before = str(program)
    y = ak.load(program, compute_units=ct.ComputeUnit.CPU_AND_GPU).predict({"x": [1, 1e6]})["y"]
    np.testing.assert_array_equal(y, np.float32([1, 1e6]) + np.float32(1e-5))
    assert str(program) == before


@pytest.mark.parametrize("labels", [["cat", "chèvre", "dog"], [7, 11, 1 << 40]])
def test_a_classifier_gives_a_label_and_a_dict(anekit, tmp_path, labels):
    package = tmp_path / "m.mlpackage"
    convert(relu(1, 3), classifier_config=ct.ClassifierConfig(labels)).save(str(package))
    anekit("convert", package, "-o", tmp_path / "text")
    x = np.float32([[0.25, 0.5, 0.125]])
    for path in (package, tmp_path / "text"):
        outputs = ak.load(path).predict({"x": x})
        assert outputs == {
            "classLabel": labels[1],
            "classLabel_probs": dict(zip(labels, x[0].tolist(), strict=True)),
        }
        assert type(outputs["classLabel"]) is type(labels[1])

    run = ("run", package, "--inputs", anekit.save_inputs({"x": x}))
    dictionary = anekit.json(*run)["outputs"][1]
    assert (dictionary["classes"], dictionary["values"]) == (labels, x[0].tolist())
    shown = f"= {labels[1]}: 0.5, {labels[0]}: 0.25, {labels[2]}: 0.125\n"
    assert shown in anekit(*run).stdout.replace('"', "")


@pytest.mark.parametrize(("layout", "order"), [("RGB", [0, 1, 2]), ("BGR", [2, 1, 0])])
def test_a_color_image_in(layout, order):
    image_type = ct.ImageType("x", (1, 3, 4, 5), scale=0.5, bias=[1, 2, 3], color_layout=layout)
    model = ak.load(convert(relu(1, 3, 4, 5), inputs=[image_type]))
    planes = PIXELS.transpose(2, 0, 1)[None, order]
    expected = planes * 0.5 + np.reshape([1, 2, 3], (3, 1, 1))
    for given in (Image.fromarray(PIXELS), planes):
        np.testing.assert_array_equal(model.predict({"x": given})["y"], expected)
    for wrong in (Image.fromarray(PIXELS).convert("RGBA"), PIXELS):
        with pytest.raises(TypeError, match="input 'x'.*PIL.*'RGB'"):
            model.predict({"x": wrong})


@pytest.mark.parametrize(
    ("layout", "pixels", "mode"),
    [
        (ct.colorlayout.RGB, PIXELS, "RGBA"),
        (ct.colorlayout.BGR, PIXELS, "RGBA"),
        (ct.colorlayout.GRAYSCALE, PIXELS[..., 0], "L"),
        (ct.colorlayout.GRAYSCALE_FLOAT16, PIXELS[..., 0] / np.float32(4), "F"),
    ],
)
def test_an_image_in_and_out(layout, pixels, mode):
    shape = (1, 3 if pixels.ndim == 3 else 1, 4, 5)
    converted = convert(
        torch.jit.trace(Doubler().eval(), torch.zeros(shape)),
        pass_pipeline=ct.PassPipeline.DEFAULT,
        inputs=[ct.ImageType("x", shape, color_layout=layout)],
        outputs=[ct.ImageType("y", color_layout=layout)],
    )
    image = ak.load(converted).predict({"x": Image.fromarray(pixels)})["y"]
    assert (image.mode, image.size) == (mode, (5, 4))
    shown = image.convert("RGB") if mode == "RGBA" else image
    np.testing.assert_array_equal(np.asarray(shown), (pixels * 2.0).clip(0, 255))


def test_an_optional_input_takes_its_default():
    @mb.program([mb.TensorSpec((2,)), mb.TensorSpec((2,))], opset_version=IOS18)
    def program(x, offset):
        return mb.add(x=x, y=offset, name="y")

    optional = ct.TensorType("offset", (2,), default_value=np.float32([2.5, 2.5]))
    model = ak.load(convert(program, inputs=[ct.TensorType("x", (2,)), optional]))
    assert model.predict({"x": [1, 2]})["y"].tolist() == [3.5, 4.5]
    assert model.predict({"x": [1, 2], "offset": [0, 1]})["y"].tolist() == [1, 3]


def test_the_function_is_that_of_the_mlmodel(tmp_path):
    descriptor = ct.utils.MultiFunctionDescriptor()
    gray = ct.ImageType("x", (1, 1, 4, 5), color_layout=ct.colorlayout.GRAYSCALE)
    parts = {"plain": convert(relu(2)), "image": convert(relu(1, 1, 4, 5), inputs=[gray])}
    for name, part in parts.items():
        part.save(str(tmp_path / f"{name}.mlpackage"))
        descriptor.add_function(str(tmp_path / f"{name}.mlpackage"), "main", name)
    descriptor.default_function_name = "plain"
    both = str(tmp_path / "both.mlpackage")
    ct.utils.save_multifunction(descriptor, both)

    assert ak.load(both).inputs["x"].image == ak.ImageLayout.NONE
    model = ak.load(ct.models.MLModel(both, function_name="image", skip_model_load=True))
    y = model.predict({"x": Image.fromarray(PIXELS[..., 0])})["y"]
    np.testing.assert_array_equal(y[0, 0], PIXELS[..., 0])


def test_an_old_neural_network_is_refused_by_name():
    program = mb.program([mb.TensorSpec((2,))])(lambda x: mb.relu(x=x))
    old = ct.convert(program, convert_to="neuralnetwork", skip_model_load=True)
    with pytest.raises(ak.UnsupportedError, match="neural.network"):
        ak.load(old)
