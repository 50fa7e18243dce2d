"""hwx dump, diff, patch and fit, and what `run` says about a program that is wrong."""

import json

import numpy as np
import pytest

from support.hwx import Tensor, container, correlate, pack_weights

RNG_SEED = 7
CONV_WEIGHTS = (np.arange(4096).reshape(64, 64, 1, 1) % 7 - 3) / 8


@pytest.fixture
def folder(corpus):
    return corpus / "corpus/hwx"


@pytest.fixture
def conv(folder):
    return folder / "h16g-facts/ran-on-m4/conv1x1_relu_c64_s64.hwx"


@pytest.fixture
def chain(folder):
    return folder / "h16g-facts/ran-on-m4/w8a8_chain_c64_s64.hwx"


@pytest.fixture
def patch(anekit, tmp_path):
    def apply(path, *changes):
        anekit("hwx", "patch", path, *changes, "-o", tmp_path / "patched.hwx")
        return tmp_path / "patched.hwx"

    return apply


def image(shape=(64, 64, 64)):
    return (np.random.default_rng(RNG_SEED).integers(-8, 9, shape) / 8).astype(np.float16)


def run(anekit, path, **inputs):
    (output,) = anekit.run_model(path, inputs, engine="auto").values()
    return output[0]


def test_every_corpus_file_decodes_and_is_written_back(anekit, folder, patch):
    files = [f for f in folder.rglob("*") if f.suffix in (".hwx", ".td", ".bin", ".task")]
    assert len(files) >= 96
    for path in files:
        assert patch(path).read_bytes() == path.read_bytes(), path
        if path.suffix != ".task":
            assert "unknown" not in anekit("hwx", "dump", path).stdout, path


def test_dump_names_tensors_and_fields(anekit, conv):
    report = anekit.json("hwx", "dump", conv)
    x, y = report["tensors"]
    assert (x["name"], x["slot"], x["strides"]) == ("x", 6, [0x80000, 0x2000, 0x80, 2])
    assert (y["name"], y["direction"], y["shape"]) == ("y", "output", [1, 64, 64, 64])
    fields = report["tasks"][0]["fields"]
    assert fields["ne.activation"]["text"] == "relu"
    assert (fields["conv.kernel_width"]["value"], fields["conv.kernel_width"]["written"]) == (
        1,
        False,
    )
    assert "convolve 1x1 with fp16 weights, relu" in anekit("hwx", "dump", conv).stdout


@pytest.mark.parametrize(("name", "register"), [("h14", 0x1110), ("h15", 0x4D10), ("h17", 0x4D10)])
def test_other_generations_show_raw_registers(anekit, folder, name, register):
    path = folder / f"other-generations/{name}_add_c64_h8_w8.task"
    assert (
        f"0x{register:04x} = 0x00000000 + slot"
        in anekit("hwx", "dump", path, "--generation", name).stdout
    )
    # The framing of H17 is that of H16G.
    assert anekit.json("hwx", "dump", path)["generation"] == name.replace("h17", "h16g")


def test_extracts_weights_biases_and_tables(anekit, folder, conv, tmp_path):
    anekit("hwx", "dump", conv, "--extract", tmp_path)
    assert np.array_equal(np.load(tmp_path / "task0.weights.npy"), CONV_WEIGHTS)
    anekit("hwx", "dump", folder / "h13/fc_3to2_bias.hwx", "--extract", tmp_path)
    assert np.load(tmp_path / "task0.biases.npy").tolist() == [1, 1]
    anekit("hwx", "dump", folder / "h13-streams/gelu.bin", "--extract", tmp_path)
    assert (tmp_path / "task0.lut").read_bytes() == (folder / "h13-streams/gelu.bin").read_bytes()[
        0x280:
    ]


def test_diff_shows_just_what_a_patch_changed(anekit, folder, conv, patch):
    assert anekit.json("hwx", "diff", conv, conv) == {"equal": True, "differences": []}
    anekit("hwx", "diff", conv, folder / "h16g-facts/streams/conv1x1_relu_c64_s64.td")
    patched = patch(conv, "ne.activation=none", "0:ne.scale=0.5")
    assert anekit("hwx", "diff", conv, patched, status=1).stdout.splitlines() == [
        "task 0: ne.activation: relu -> none",
        "task 0: ne.scale: 1 -> 0.5",
    ]
    x = image()
    assert np.array_equal(run(anekit, patched, x=x), correlate(x, CONV_WEIGHTS, [(0, 0)] * 2) / 2)
    weights = anekit(
        "hwx", "diff", folder / "h13/conv1x1_c3_w2.hwx", folder / "h13/conv1x1_c3_w3.hwx", status=1
    )
    assert "slot 1: constants" in weights.stdout


def test_a_patch_that_adds_a_register_rebuilds_the_file(anekit, conv, patch):
    patched = patch(conv, "ne.bias=1")
    x = image()
    expected = np.maximum(correlate(x, CONV_WEIGHTS, [(0, 0)] * 2) + 1, 0)
    assert np.array_equal(run(anekit, patched, x=x), expected)
    sections = anekit.json("hwx", "dump", patched)["sections"]
    assert [(s["size"], s["relocations"]) for s in sections if s["name"] == "__text"] == [(476, 1)]


def test_unknown_bits_survive_and_are_not_emulated(anekit, conv, patch):
    patched = patch(patch(conv, "unknown.0x4904=0x80000"), "ne.bias=1")
    field = anekit.json("hwx", "dump", patched)["tasks"][0]["fields"]["unknown.0x4904"]
    assert (field["value"], field["role"]) == (0x80000, "unknown")
    assert (
        "0x4904 has unknown bits (0x80000)"
        in anekit("run", patched, "--random-inputs", status=2).stderr
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("ne.activation=gelu", "one of none, relu, table"),
        ("in.width=-1", "not a whole number"),
        ("conv.stride_x=4", "takes 0 to 3"),
        ("src1.row_stride=100", "in steps of 64"),
        ("ne.scale=1e9", "beyond 65504"),
        ("task.words=3", "cannot be set"),
        ("nonsense=1", "has no field 'nonsense'"),
        ("1:in.width=1", "there is no task 1"),
        ("in.width", "FIELD=VALUE"),
    ],
)
def test_bad_patches_write_nothing(anekit, conv, tmp_path, change, message):
    assert message in anekit("hwx", "patch", conv, change, "-o", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("src1.base=0x40", "run outside slot 6 (input)"),
        ("dst.base=0xffffffffffffffc0", "run outside slot 7 (output)"),
        ("weights.base=0x40", "run outside slot 8 (weights)"),
        ("src1.slot=9", "slot 9 holds nothing"),
        ("dst.slot=6", "read-only"),
        ("dst.row_stride=0", "overwrite itself"),
        ("conv.kernel_width=3", "core0.size"),
        ("core5.enable=0", "core5.enable is 0"),
        ("ne.sparse=1", "ne.sparse is 1, which is not modelled"),
        ("common.type=1", "common.type is 1, which is not modelled"),
        ("in.depth=2", "in.depth is 2, which is not modelled"),
        ("src1.kind=streamed", "the task before sends nothing"),
    ],
)
def test_wrong_programs_are_refused(anekit, conv, patch, change, message):
    stderr = anekit("run", patch(conv, change), "--random-inputs", status=2).stderr
    assert "task 0: " in stderr
    assert message in stderr


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        (["1:src1.l2_base=0x180000"], "unwritten", "source 1, at 0x180000 in L2"),
        (["3:out.height=32"], "unwritten", "output 'c3'"),
        (["0:dst.l2_base=0", "0:src1.l2_base=0"], "overlap", "overlaps a transfer"),
        (["1:dst.l2_base=0x100000", "1:src1.l2_base=0x100000"], "overlap", "a source of the same"),
        (["0:dst.l2_base=0x100000", "1:dst.l2_base=0x100000"], "overlap", "nothing has read yet"),
    ],
)
def test_hazards_are_reported(anekit, chain, patch, changes, kind, message):
    assert anekit.json("run", chain, "--random-inputs")["hazards"] == []
    report = anekit.json("run", patch(chain, *changes), "--random-inputs", status=1)
    assert any(h["kind"] == kind and message in h["message"] for h in report["hazards"])


def test_strides_padding_biases_and_uneven_passes(anekit, folder, patch, tmp_path):
    """Modes that no H16G stream of Apple's has, against NumPy."""
    rng = np.random.default_rng(RNG_SEED)
    weights = (rng.integers(-4, 5, (83, 5, 2, 3)) / 8).astype(np.float16)
    biases = (rng.integers(-8, 9, 83) / 4).astype(np.float16)
    # A full pass of 4 channels a core, and then 19 channels spread over the 16 cores.
    last = np.array_split(np.arange(64, 83), 16)
    shares = [[np.arange(4 * core, 4 * core + 4), last[core]] for core in range(16)]
    streams = [
        b"".join(biases[s].tobytes() + weights[s].reshape(len(s), -1).T.tobytes() for s in own)
        for own in shares
    ]
    x, y = Tensor("x", 6, (5, 9, 13)), Tensor("y", 7, (83, 5, 7), True)
    text = (folder / "h16g-facts/streams/conv3x3_c64_s64.td").read_bytes()
    packed = b"".join(stream.ljust(0x900, b"\0") for stream in streams)
    (tmp_path / "conv.hwx").write_bytes(container(text, 1, [x, y], {8: packed}))
    changes = ["conv.kernel_height=2", "conv.stride_x=2", "conv.stride_y=2", "ne.has_biases=1"]
    changes += [f"core{core}.offset={0x900 * core}" for core in range(16)]
    for size, operand, tensor in (("in", "src1", x), ("out", "dst", y)):
        axes = zip(("channels", "height", "width"), tensor.shape, strict=True)
        changes += [f"{size}.{axis}={extent}" for axis, extent in axes]
        changes += [f"{operand}.channel_stride={tensor.strides[1]}", f"{operand}.row_stride=64"]
    data = image(x.shape)
    expected = correlate(data, weights, [(1, 0), (1, 1)])[:, ::2, ::2] + biases[:, None, None]
    assert np.array_equal(run(anekit, patch(tmp_path / "conv.hwx", *changes), x=data), expected)


def test_run_reports_like_a_model_and_traces(anekit, chain):
    result = anekit("run", chain, "--random-inputs", "--repeat", 2, "--trace", "--json")
    report = json.loads(result.stdout)
    assert (report["placement"], report["runs"]) == ({"emulator": 4}, 2)
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert [task["result"].split()[0] for task in report["trace"]] == ["int8"] * 3 + ["fp16"]
    assert result.stderr.count("convolve 1x1 with int8 weights") == 4


def test_inputs_may_omit_leading_ones_only(anekit, folder, tmp_path):
    relu = folder / "h13/relu_w77.hwx"
    np.save(tmp_path / "flat.npy", np.arange(77.0) - 1)
    np.save(tmp_path / "tall.npy", np.zeros((77, 1)))
    assert "= 0 0 1 2" in anekit("run", relu, "-i", f"image={tmp_path}/flat.npy").stdout
    assert (
        "[1, 1, 1, 77]" in anekit("run", relu, "-i", f"image={tmp_path}/tall.npy", status=2).stderr
    )
    assert "no input 'x'" in anekit("run", relu, "-i", f"x={tmp_path}/flat.npy", status=2).stderr
    assert "is not given" in anekit("run", relu, status=2).stderr


@pytest.fixture
def cube_samples(tmp_path):
    x = np.linspace(-2, 2, 4001)
    np.save(tmp_path / "cube.npy", np.stack([x, x**3], axis=1))
    return tmp_path / "cube.npy"


def test_a_fitted_table_replaces_one_on_h13(anekit, folder, cube_samples, tmp_path):
    path = tmp_path / "cube.hwx"
    fit = anekit.json(
        "hwx", "patch", folder / "h13/sigmoid_w77.hwx", "--table", cube_samples, "-o", path
    )["fit"]
    x = np.linspace(-2, 2, 77).astype(np.float16)
    x[0] = fit["worst_input"]
    largest = np.abs(run(anekit, path, image=x) - x.astype(np.float64) ** 3).max()
    assert largest == pytest.approx(fit["max_error"], abs=1e-5)
    assert largest < 0.007


def test_a_table_is_added_to_a_convolution(anekit, folder, cube_samples, patch, tmp_path):
    weights = np.roll(np.eye(64, dtype=np.float16), 1, axis=0).reshape(64, 64, 1, 1) * 2
    tensors = [Tensor("x", 6, (64, 64, 64)), Tensor("y", 7, (64, 64, 64), True)]
    text = (folder / "h16g-facts/streams/conv1x1_relu_c64_s64.td").read_bytes()
    (tmp_path / "conv.hwx").write_bytes(container(text, 1, tensors, {8: pack_weights(weights, 4)}))
    fit = anekit.json("hwx", "fit", cube_samples, "-o", tmp_path / "cube.lut")
    x = image()
    y = run(anekit, patch(tmp_path / "conv.hwx", "--table", tmp_path / "cube.lut"), x=x)
    assert np.abs(y - np.roll(2 * x.astype(np.float64), 1, axis=0) ** 3).max() <= fit["max_error"]


def test_samples_as_people_have_them(anekit, tmp_path):
    path = tmp_path / "samples.csv"
    path.write_bytes(b'\xef\xbb\xbfx,y\r\n# a ramp\r\n"4", 4\r\n\r\n-4\t0\r\n0;0 # the corner')
    assert anekit.json("hwx", "fit", path)["max_error"] == 0
    path.write_text("A ramp\nnote,Y,x\nlow end,0,-4\n,0,0\n,4,4\n", encoding="utf-16")
    assert anekit.json("hwx", "fit", path)["max_error"] == 0
    bad = {
        "0 0\n1 one\n": "line 2",
        "0 0 0\n": "line 1",
        "": "two samples",
        "-1,5;0,5\n0;0\n1;1\n": "line 1",
        "x,y\n0,5,1,5\n": "line 2",
        "0,0\n#N/A,1\n1,1\n": "#N/A",
    }
    for text, message in bad.items():
        path.write_text(text)
        assert message in anekit("hwx", "fit", path, status=2).stderr
