"""Models from the hub, converted by coremltools, give what PyTorch gives."""

import numpy as np
import pytest

from bench.arrays import cosine
from bench.workload import HUB_MODELS


@pytest.mark.parametrize("name", HUB_MODELS)
@pytest.mark.unsanitized
def test_matches_pytorch(name, hub_model, run_model):
    model = hub_model(name)
    expected = model.expected()

    outputs = run_model(model.package, model.inputs())

    assert expected
    assert outputs.keys() == expected.keys()
    for output, values in expected.items():
        assert cosine(outputs[output], values) >= 0.999, output
        # A cosine is blind to scale.
        ratio = np.linalg.norm(outputs[output].astype(np.float64)) / np.linalg.norm(values)
        assert ratio == pytest.approx(1, abs=0.01), output
