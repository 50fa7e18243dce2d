"""The sizes of the models that `anekit train --preset` makes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    vocabulary: int
    width: int
    hidden: int
    layers: int
    heads: int

    @property
    def parameters(self) -> int:
        layer = 4 * self.width + 3 * self.hidden + 2
        return (self.vocabulary + self.layers * layer + 1) * self.width

    def step_flops(self, tokens: int) -> int:
        """Of the products, forward and backward. The mask hides half of attention's."""
        return 6 * tokens * (self.parameters + self.layers * tokens * self.width)

    def activation_bytes(self, tokens: int) -> int:
        """The logits, and what each layer keeps for its backward pass, in fp32."""
        layer = 8 * self.width + 3 * self.hidden + self.heads * tokens
        return 4 * tokens * (self.vocabulary + self.layers * layer)


PRESETS = {
    "tiny": Preset(256, 96, 256, 3, 3),
    "stories15m": Preset(32000, 288, 768, 6, 6),
    "stories110m": Preset(32000, 768, 2048, 12, 12),
}
