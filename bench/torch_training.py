"""PyTorch's side of the train suite: `python -m bench.torch_training MODE PRESET FOLDER THREADS`.

It follows the protocol of bench/train.c, and starts from the weights that this left in FOLDER.
MODE is "eager" or "compiled".
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.presets import PRESETS, Preset
from bench.worker import peak_bytes

LEARNING_RATE = 3e-4
NORM_EPSILON = 1e-5
ROPE_BASE = 10000


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def rotate(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat((first * cosines - second * sines, second * cosines + first * sines), dim=-1)


class Layer(nn.Module):
    def __init__(self, preset: Preset) -> None:
        super().__init__()
        width, hidden = preset.width, preset.hidden
        self.heads = preset.heads
        self.input_layernorm = nn.RMSNorm(width, NORM_EPSILON)
        self.self_attn = nn.ModuleDict({f"{part}_proj": linear(width, width) for part in "qkvo"})
        self.post_attention_layernorm = nn.RMSNorm(width, NORM_EPSILON)
        self.mlp = nn.ModuleDict({f"{part}_proj": linear(width, hidden) for part in ("gate", "up")})
        self.mlp["down_proj"] = linear(hidden, width)

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        normal = self.input_layernorm(x)
        queries, keys, values = (
            self.self_attn[f"{part}_proj"](normal).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in "qkv"
        )
        mixed = functional.scaled_dot_product_attention(
            rotate(queries, cosines, sines), rotate(keys, cosines, sines), values, is_causal=True
        )
        x = x + self.self_attn["o_proj"](mixed.transpose(1, 2).flatten(2))
        normal = self.post_attention_layernorm(x)
        hidden = functional.silu(self.mlp["gate_proj"](normal)) * self.mlp["up_proj"](normal)
        return x + self.mlp["down_proj"](hidden)


class Llama(nn.Module):
    """From tokens and their targets to the loss, so that torch.compile sees that too."""

    def __init__(self, preset: Preset, sequence: int) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(preset.vocabulary, preset.width)
        self.layers = nn.ModuleList(Layer(preset) for _ in range(preset.layers))
        self.norm = nn.RMSNorm(preset.width, NORM_EPSILON)
        pairs = preset.width // preset.heads // 2
        angles = torch.outer(torch.arange(sequence), ROPE_BASE ** -(torch.arange(pairs) / pairs))
        self.cosines, self.sines = angles.cos(), angles.sin()

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        x = self.embed_tokens(tokens[None])
        for layer in self.layers:
            x = layer(x, self.cosines, self.sines)
        logits = functional.linear(self.norm(x[0]), self.embed_tokens.weight)
        return functional.cross_entropy(logits, targets)


def make_optimizer(model: Llama) -> torch.optim.AdamW:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim == rank], "weight_decay": decay}
        for rank, decay in ((1, 0.0), (2, 0.1))
    ]
    return torch.optim.AdamW(groups, LEARNING_RATE, betas=(0.9, 0.95), fused=True)


def main() -> None:
    mode, preset, folder, threads = sys.argv[1:]
    torch.set_num_threads(int(threads))
    rows = torch.from_numpy(np.load(Path(folder, "tokens.npy"))).long()
    torch.optim.AdamW([torch.zeros(1)])  # its first use imports much more of PyTorch
    imported = peak_bytes()

    model = Llama(PRESETS[preset], rows.shape[1] - 1)
    for name, parameter in model.named_parameters():
        parameter.data.copy_(torch.from_numpy(np.load(Path(folder, f"model.{name}.npy"))))
    optimizer = make_optimizer(model)
    forward = torch.compile(model) if mode == "compiled" else model

    for step, _ in enumerate(sys.stdin):
        row = rows[step % len(rows)]
        start = time.perf_counter()
        loss = forward(row[:-1], row[1:])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds = time.perf_counter() - start
        reading = {"seconds": seconds, "loss": loss.item(), "peak_bytes": peak_bytes() - imported}
        print(json.dumps(reading), flush=True)


if __name__ == "__main__":
    main()
