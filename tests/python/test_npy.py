"""The .npy reader and writer, against NumPy's."""

import ctypes
import io
from ctypes import byref

import numpy as np
import pytest

from anekit._arrays import CArray, CType, _dtype_from_name, free_array
from anekit._library import fallible

npy_load = fallible("anekit_npy_load", ctypes.c_char_p, ctypes.POINTER(CArray))
npy_save = fallible("anekit_npy_save", ctypes.c_char_p, ctypes.POINTER(CArray))

NUMERIC = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


def encode(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version=version)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.fixture
def rewrite(tmp_path):
    """What anekit saves after loading these bytes."""

    def load_and_save(content):
        path = tmp_path / "tableau é.npy"
        path.write_bytes(content)
        array = CArray()
        npy_load(bytes(path), array)
        npy_save(bytes(path), array)
        free_array(array)
        return path.read_bytes()

    return load_and_save


def assert_same(content, expected):
    array = np.load(io.BytesIO(content))
    assert array.flags.c_contiguous and array.dtype.isnative
    assert (len(content) - array.nbytes) % 64 == 0
    np.testing.assert_array_equal(array, expected, strict=True)


@pytest.mark.parametrize("code", NUMERIC)
def test_every_type_and_order(rewrite, code):
    values = np.random.default_rng(0).integers(0, 2 if code == "b1" else 120, (2, 3, 1, 5))
    for byte_order in "<>":
        for element_order in "CF":
            stored = values.astype(byte_order + code, order=element_order)
            assert_same(rewrite(encode(stored)), values.astype(code))


@pytest.mark.parametrize("shape", [(), (0,), (7,), (2, 0, 3), (1, 2) * 4])
def test_every_version_and_shape(rewrite, shape):
    array = np.random.default_rng(0).normal(size=shape)
    for version in [(1, 0), (2, 0), (3, 0)]:
        assert_same(rewrite(encode(array, version)), array)


def test_headers_of_other_writers(rewrite):
    header = '{"shape":(2L, 1L),\t"fortran_order":False,"descr":"=i2"}\r\n'
    assert_same(rewrite(with_header(header, b"\1\0\2\0")), np.array([[1], [2]], np.int16))


def npz():
    stream = io.BytesIO()
    np.savez(stream, x=np.zeros(1))
    return stream.getvalue()


REFUSED = {
    "pickled Python objects": encode(np.array([{}, None])),
    "complex numbers": encode(np.zeros(1, np.complex64)),
    "strings": encode(np.array(["a"])),
    "records": encode(np.zeros(1, [("a", "f4")])),
    "npz": npz(),
    "not an .npy file": b"1,2,3\n",
    "needs 24 bytes after byte 128, but 23 follow": encode(np.zeros(3))[:-1],
    "ends at byte 0": b"",
    "limit of 8": encode(np.zeros((1,) * 9)),
    "too large": with_header(f"{{'descr':'<f4','fortran_order':False,'shape':({2**40},{2**40})}}"),
    "expected 'descr'": with_header("{'shape': ()}"),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(rewrite, cause):
    with pytest.raises(RuntimeError, match=f"tableau é.npy.*{cause}"):
        rewrite(REFUSED[cause])


def save_raw(path, dtype_name, count, data):
    dtype = ctypes.c_int()
    assert _dtype_from_name(dtype_name, byref(dtype))
    array = CArray(CType(dtype, 1, (count,)), ctypes.cast(data, ctypes.c_void_p))
    npy_save(bytes(path), array)
    return path.read_bytes()


def test_types_that_numpy_lacks_are_widened(tmp_path):
    path = tmp_path / "out.npy"
    assert_same(save_raw(path, b"int4", 3, b"\x8f\x07"), np.array([-1, -8, 7], np.int8))
    assert_same(save_raw(path, b"bf16", 1, b"\xc0\xbf"), np.array([-1.5], np.float32))


def test_strings_are_saved_as_unicode(tmp_path):
    labels = (ctypes.c_char_p * 3)("正面 é🙂".encode(), b"", b"a\xff")
    content = save_raw(tmp_path / "out.npy", b"string", 3, labels)
    assert_same(content, np.array(["正面 é🙂", "", "a\ufffd"]))
