"""Resizing and sampling against PyTorch, and against the figures that coremltools publishes."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F

from support.oracle import (
    Case,
    Data,
    Numbers,
    check_cases,
    check_refused,
    each_precision,
    each_source,
)
from support.oracle import torch_oracle as on_tensors

# Where each sampling mode puts `count` samples over `size` pixels, as MIL defines it.
GRIDS = {
    "DEFAULT": lambda size, count: np.linspace(0, size - size / count, count),
    "STRICT_ALIGN_CORNERS": lambda size, count: np.linspace(0, size - 1, count),
    "ALIGN_CORNERS": lambda size, count: (
        np.linspace(0, size - 1, count) if count > 1 else np.array([(size - 1) / 2])
    ),
    "OFFSET_CORNERS": lambda size, count: (np.arange(count) + 0.5) * max(1, size - 1) / count,
    "UNALIGN_CORNERS": lambda size, count: (np.arange(count) + 0.5) * size / count - 0.5,
}
# The pixels [0, 1] resized to 5, from the definition of resize_bilinear.
PUBLISHED_RAMPS = {
    "DEFAULT": [0, 0.4, 0.8, 1, 1],
    "STRICT_ALIGN_CORNERS": [0, 0.25, 0.5, 0.75, 1],
    "OFFSET_CORNERS": [0.1, 0.3, 0.5, 0.7, 0.9],
    "UNALIGN_CORNERS": [0, 0.1, 0.5, 0.9, 1],
}


def interpolate_at(x, axis, points):
    return np.apply_along_axis(lambda line: np.interp(points, range(len(line)), line), axis, x)


def resize_linear(x, sizes, mode):
    for axis, count in enumerate(sizes, start=x.ndim - len(sizes)):
        x = interpolate_at(x, axis, GRIDS[mode](x.shape[axis], count))
    return x


def torch_resize(size, mode, **options):
    return on_tensors(lambda x, **_: F.interpolate(x, size, mode=mode, **options))


def resize_cases(numbers):
    x = numbers.normal(2, 3, 5, 7)
    for mode, size in itertools.product(GRIDS, [(11, 4), (1, 7), (5, 16)]):

        def oracle(x, sampling_mode, size=size, **_):
            return resize_linear(x, size, sampling_mode)

        target = {"target_size_height": size[0], "target_size_width": size[1]}
        yield Case("resize_bilinear", oracle, x=x, sampling_mode=mode, **target)
        yield Case(
            "resize", oracle, x=x, shape=[9, *size], resized_dims=np.uint32(2), sampling_mode=mode
        )
    for mode, ramp in PUBLISHED_RAMPS.items():
        args = {"x": Data([[[0.0, 1.0]]]), "target_size_width": 5, "sampling_mode": mode}
        yield Case("resize_bilinear", lambda ramp=ramp, **_: np.array([[ramp]]), **args)
    for (height, width), size in [((2, 3), (10, 21)), ((1.75, 0.625), (8, 4))]:
        scales = {"x": x, "scale_factor_height": height, "scale_factor_width": width}
        yield Case("upsample_nearest_neighbor", torch_resize(size, "nearest"), **scales)
        yield Case(
            "upsample_bilinear", torch_resize(size, "bilinear", align_corners=True), **scales
        ).at(15)
        yield Case(
            "upsample_bilinear", torch_resize(size, "bilinear"), align_corners=False, **scales
        )

        def from_corner(x, size=size, **_):
            return resize_linear(x, size, "DEFAULT")

        yield Case(
            "upsample_bilinear",
            from_corner,
            align_corners=False,
            half_pixel_centers=False,
            **scales,
        )
    nearest = torch_resize((13, 3), "nearest-exact")
    yield Case("resize_nearest_neighbor", nearest, x=x, target_size_height=13, target_size_width=3)
    args = {"resized_dims": np.uint32(2), "interpolation_mode": "NEAREST_NEIGHBOR"}
    yield Case("resize", nearest, x=x, shape=Data([13, 3]), **args).of_unknown_shape()
    # From coremltools' tests, which run on a Mac.
    yield Case(
        "resize", lambda x, **_: x[:, [0, 1, 1]], x=numbers.normal(1, 2, 1), shape=[3, 0], **args
    )
    volume = {"x": numbers.normal(1, 2, 3, 4, 5), "shape": [7, 0, 3], "resized_dims": np.uint32(3)}
    yield Case(
        "resize", torch_resize((7, 4, 3), "trilinear"), sampling_mode="UNALIGN_CORNERS", **volume
    )


def resample(
    x, coordinates, sampling_mode, padding_mode, padding_value, coordinates_mode, align_corners
):
    size = torch.tensor([x.shape[3], x.shape[2]])
    if coordinates_mode == "normalized_zero_to_one":
        coordinates = 2 * coordinates - 1
    if coordinates_mode != "unnormalized":
        scaled = (coordinates + 1) / 2
        coordinates = scaled * (size - 1) if align_corners else scaled * size - 0.5
    # PyTorch mirrors about the pixels' centres with align_corners, and else about the image's edge.
    about_centres = padding_mode != "symmetric"
    grid = (
        2 * coordinates.double() / (size - 1) - 1
        if about_centres
        else (2 * coordinates + 1) / size - 1
    )
    padding = {"constant": "zeros", "symmetric": "reflection"}.get(padding_mode, padding_mode)
    shifted = F.grid_sample(x - padding_value, grid.double(), sampling_mode, padding, about_centres)
    return shifted + padding_value


def sampler_cases(numbers):
    def affine(x, transform_matrix, output_height, output_width, **_):
        theta = transform_matrix.reshape(-1, 2, 3).expand(len(x), 2, 3)
        grid = F.affine_grid(theta, (*x.shape[:2], output_height, output_width), align_corners=True)
        return F.grid_sample(x, grid, align_corners=True)

    def grid_sample(x, coordinates, align_corners, **_):
        return F.grid_sample(x, coordinates, align_corners=align_corners)

    x = numbers.normal(2, 3, 5, 6)
    # Never half way between two pixels, where "nearest" is not defined.
    unit = Data((numbers.integers(-40, 40, 2, 4, 7, 2).values + 0.3) / 16)
    for sampling, padding, (mode, coordinates, align) in itertools.product(
        ["bilinear", "nearest"],
        ["constant", "border", "reflection", "symmetric"],
        [
            ("normalized_minus_one_to_one", unit, True),
            ("normalized_zero_to_one", unit, False),
            ("unnormalized", Data(unit.values * 7), False),
            ("unnormalized", numbers.integers(-9, 15, 2, 4, 7, 2), True),
        ],
    ):
        args = {"sampling_mode": sampling, "padding_mode": padding, "padding_value": 1.5}
        yield Case(
            "resample",
            on_tensors(resample),
            x=x,
            coordinates=coordinates,
            coordinates_mode=mode,
            align_corners=align,
            **args,
        )
    plain = {
        "sampling_mode": "bilinear",
        "padding_mode": "constant",
        "padding_value": 0.0,
        "coordinates_mode": "normalized_minus_one_to_one",
    }
    for align in [False, True]:
        yield Case(
            "resample", on_tensors(grid_sample), x=x, coordinates=unit, align_corners=align, **plain
        )
    far = Data([[[[6e4, 0.0], [0.0, -float("inf")], [float("nan"), 0.0]]]] * 2)
    yield Case(
        "resample",
        lambda **_: np.zeros((2, 3, 1, 3)),
        x=x,
        coordinates=far,
        align_corners=True,
        **plain,
    )
    for matrices in [1, 2]:
        size = {"output_height": 7, "output_width": 4}
        yield Case(
            "affine",
            on_tensors(affine),
            x=x,
            transform_matrix=numbers.normal(matrices, 6),
            align_corners=True,
            **size,
            **plain,
        )


def crop_cases(numbers):
    def crop(image, box):
        rows = interpolate_at(image, -2, np.linspace(box[0], box[2], 3))
        return interpolate_at(rows, -1, np.linspace(box[1], box[3], 4))

    def crops_of(images):
        return lambda x, **_: np.stack(
            [crop(x[i], box) for i, box in zip(images, corners, strict=True)]
        )

    x = numbers.normal(2, 3, 9, 17)
    corners = np.array([[1, 2.5, 6, 12], [8, 16, 0.5, 3], [0, 0, 8, 16]])
    centres = (
        np.hstack([corners[:, :2] + corners[:, 2:], 2 * (corners[:, 2:] - corners[:, :2])]) / 2
    )
    how = {"x": x, "target_height": 3, "target_width": 4, "sampling_mode": "ALIGN_CORNERS"}
    images = [1, 0, 1]
    for boxes, args in [
        (corners, {}),
        (corners[:, [1, 0, 3, 2]], {"box_coordinate_mode": "CORNERS_WIDTH_FIRST"}),
        (centres, {"box_coordinate_mode": "CENTER_SIZE_HEIGHT_FIRST"}),
        (centres[:, [1, 0, 3, 2]], {"box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST"}),
        (corners * 4, {"spatial_scale": 0.25}),
        (corners / [8, 16, 8, 16], {"normalized_coordinates": True}),
    ]:
        yield Case(
            "crop_resize",
            crops_of(images),
            boxes=Data(boxes),
            box_indices=Data(images),
            **how,
            **args,
        )
    yield Case(
        "crop_resize",
        lambda x, boxes, **_: np.stack(list(map(crop, x, boxes))),
        boxes=corners[:2],
        **how,
    )
    roi = Data(corners.reshape(3, 1, 4, 1, 1))
    yield Case(
        "crop_resize", lambda x, **_: np.stack([crop(x, box) for box in corners]), roi=roi, **how
    ).at(15)
    roi = Data(np.column_stack([images, corners]).reshape(3, 1, 5, 1, 1))
    yield Case("crop_resize", lambda x, **_: crops_of(images)(x)[:, None], roi=roi, **how).at(15)
    for mode in GRIDS:  # a box that covers the image is a resize

        def whole(x, sampling_mode, **_):
            return resize_linear(x[:1], (12, 1), sampling_mode)

        yield Case(
            "crop_resize", whole, x=x, boxes=Data(corners[2:]), target_height=12, sampling_mode=mode
        )
    # From coremltools' tests, which run on a Mac: a sample outside takes the pad value whole.
    outside = np.float32([[0.1, 0.3, 1.3, 1], [0.5, 1.8, 1.0, 0.3]])
    yield Case(
        "crop_resize",
        lambda **_: np.array([3.1, 5.2, 10, 10, 10, 7.9, 10, 13.9]).reshape(2, 1, 2, 2),
        x=Data(np.arange(1.0, 17).reshape(1, 1, 4, 4)),
        boxes=outside,
        box_indices=[0, 0],
        target_height=2,
        target_width=2,
        normalized_coordinates=True,
        sampling_mode="ALIGN_CORNERS",
        pad_value=10.0,
    )


def cases():
    numbers = Numbers(10)
    yield from resize_cases(numbers)
    yield from sampler_cases(numbers)
    yield from crop_cases(numbers)


@each_precision
@each_source
def test_image_ops(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, cases(), precision, folded)


def test_a_box_must_name_an_image_that_exists(anekit, tmp_path):
    args = {"x": Data(np.ones((1, 1, 1, 1))), "boxes": np.zeros((1, 4)), "box_indices": Data([1])}
    case = Case("crop_resize", lambda x, **_: x, **args)
    check_refused(anekit, tmp_path, case, "box 0 names image 1, but x has 1", folded=False)
