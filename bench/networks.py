"""The PyTorch networks behind the workloads, each with an input like those it was made for."""

import numpy as np
import skimage.data
import timm
import torch
import transformers
from PIL import Image

from bench.export import Network
from bench.workload import Chain

PASSAGE = (
    "The lighthouse stands on a granite ledge two miles from the harbour. Its keepers once "
    "carried oil up one hundred and twelve steps every evening, trimmed the wicks at midnight "
    "and wrote the weather in a log at dawn. The lamp was automated in 1974, and since then the "
    "only regular visitors have been an engineer, who comes each spring, and several thousand "
    "terns."
)
SAMPLE_RATE = 16000


class HiddenStates(torch.nn.Module):
    """A transformers model that returns a tensor, as tracing needs."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs, return_dict=False)[0]


def resnet18() -> Network:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    photograph = prepare(Image.fromarray(skimage.data.chelsea()))
    return Network(model, {"image": photograph[None].numpy()}, "logits")


def minilm() -> Network:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    # The passage is shorter than the window, so the mask matters.
    tokens = tokenizer(PASSAGE, padding="max_length", max_length=128, return_tensors="np")
    inputs = {key: tokens[key].astype(np.int32) for key in ("input_ids", "attention_mask")}
    return Network(HiddenStates(transformers.AutoModel.from_pretrained(name)), inputs, "hidden")


def vowels(seconds: int) -> np.ndarray:
    """A voice-like sound: four syllables a second, with a moving pitch and two formants each."""
    random = np.random.default_rng(0)
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    pitch = 120 + 25 * np.sin(2 * np.pi * 0.4 * time)
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    formants = random.uniform((300, 900), (800, 2400), (seconds * 4, 2))[(time * 4).astype(int)]
    sound = np.zeros_like(time)
    for harmonic in range(1, 30):
        distance = (harmonic * pitch[:, None] - formants) / 120
        sound += np.sin(harmonic * phase) * np.sum(1 / (1 + distance**2), axis=1) / harmonic
    return 0.3 * sound * np.sin(4 * np.pi * time) ** 2 + random.normal(0, 0.002, time.shape)


def whisper_tiny_encoder() -> Network:
    name = "openai/whisper-tiny"
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
    features = extractor(vowels(24), sampling_rate=SAMPLE_RATE, return_tensors="np")
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    return Network(HiddenStates(encoder), {"mel": features["input_features"]}, "hidden")


def conv_chain(chain: Chain) -> Network:
    torch.manual_seed(0)
    layers = []
    for _ in range(chain.depth):
        conv = torch.nn.Conv2d(chain.channels, chain.channels, chain.kernel, 1, chain.kernel // 2)
        # This scale keeps activations near 1 at any depth, far from overflow and subnormals.
        torch.nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
        layers += [conv.half().float(), torch.nn.ReLU()]
    image = torch.randn(1, chain.channels, chain.height, chain.width).half().float()
    return Network(torch.nn.Sequential(*layers), {"x": image.numpy()}, "y")


HUB_NETWORKS = {
    "resnet18": resnet18,
    "minilm": minilm,
    "whisper-tiny-encoder": whisper_tiny_encoder,
}


def network(name: str) -> Network:
    chain = Chain.from_name(name)
    return conv_chain(chain) if chain else HUB_NETWORKS[name]()
