"""The training step's gradients and updates, beside those of transformers, peft and PyTorch."""

import numpy as np
import peft
import pytest
import torch

from bench.gguf_export import encoder, export_gguf
from support.trainer import NO_TARGET, Trainer
from support.transformer import AWKWARD, YARN, make_transformer

GRADIENT_TOLERANCE = 1e-4  # of each parameter's largest gradient
LOSS_TOLERANCE = 1e-3
BATCH = 3
SEQUENCE = 19
RANK = 5
ALPHA = 12


# All have gains other than 1. All but GPT-2 have rotary positions and shared key heads.
MODELS = {
    "llama": {"family": "llama", "num_hidden_layers": 3},
    "tied-fp16": {"family": "llama", "tie_word_embeddings": True, "dtype": "float16"},
    "awkward-sizes": {"family": "llama", "num_key_value_heads": 3, **AWKWARD},
    "biases": {"family": "llama", "attention_bias": True, "mlp_bias": True, "rope_scaling": YARN},
    "two-tiles": {"family": "llama", "tie_word_embeddings": True, "vocab_size": 16411},
    "qwen2": {"family": "qwen2", "tie_word_embeddings": True},
    "qwen3": {"family": "qwen3", "dtype": "bfloat16"},
    "gpt2": {"family": "gpt2"},
}
GPT2_MODULES = {"q": "c_attn", "o": "attn.c_proj", "up": "c_fc", "down": "mlp.c_proj"}


def draw_batch(module, seed, batch=BATCH):
    """Some tokens repeat, and some have no target."""
    rng = np.random.default_rng(seed)
    tokens, targets = rng.integers(module.config.vocab_size, size=(2, batch, SEQUENCE))
    tokens[:, 5] = tokens[:, 2]
    return tokens, np.where(rng.random(targets.shape) < 0.2, NO_TARGET, targets)


def loss_of(module, tokens, targets):
    logits = module(torch.tensor(tokens)).logits.flatten(0, 1)
    targets = torch.tensor(targets).flatten()
    return torch.nn.functional.cross_entropy(logits, targets, ignore_index=NO_TARGET)


def trained_parameters(module):
    """By the names that they are saved under."""
    named = module.named_parameters()
    return {name.replace(".default", ""): value for name, value in named if value.requires_grad}


def add_adapters(module, trainer, targets):
    """Gives both the same ones. B is not zero, or A would have no gradient."""
    is_gpt2 = module.config.model_type == "gpt2"
    names = [GPT2_MODULES[target] if is_gpt2 else f"{target}_proj" for target in targets.split(",")]
    config = peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=names, fan_in_fan_out=is_gpt2)
    module = peft.get_peft_model(module, config).eval()
    for name, parameter in trained_parameters(module).items():
        trainer.write(name, parameter.detach().normal_(0, 0.1).numpy())
    return module


def check_gradients(trainer, module, tokens, targets):
    loss = loss_of(module, tokens, targets)
    loss.backward()
    expected = {name: value.grad.numpy() for name, value in trained_parameters(module).items()}
    trainer.accumulate(tokens, targets)

    assert sorted(trainer.trained_names()) == sorted(expected)
    for name, gradient in expected.items():
        error = np.abs(trainer.gradient(name) - gradient).max() / np.abs(gradient).max()
        assert error < GRADIENT_TOLERANCE, name
    assert trainer.update(0).loss == pytest.approx(loss.item(), rel=1e-5)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("batch", "recompute"), [(BATCH, False), (1, True)])
def test_every_gradient(name, batch, recompute, tmp_path):
    module = make_transformer(tmp_path, **MODELS[name]).module
    trainer = Trainer(model=tmp_path, sequence=SEQUENCE, batch=batch, recompute=recompute)
    check_gradients(trainer, module, *draw_batch(module, 1, batch))


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("llama", "q,k,v,o,gate,up,down"),
        ("tied-fp16", "q,v"),
        ("qwen3", "k,down"),
        ("biases", "o,up"),
        ("gpt2", "q,o,up,down"),
    ],
)
def test_every_gradient_with_lora(name, targets, tmp_path):
    module = make_transformer(tmp_path, **MODELS[name]).module
    lora = {"lora_rank": RANK, "lora_alpha": ALPHA, "lora_targets": targets}
    trainer = Trainer(model=tmp_path, sequence=SEQUENCE, batch=BATCH, **lora)
    check_gradients(trainer, add_adapters(module, trainer, targets), *draw_batch(module, 2))


@pytest.mark.parametrize("name", ["biases", "qwen2", "gpt2"])
@pytest.mark.parametrize("uses_lora", [False, True])
def test_gguf_has_the_gradients_of_its_source(name, uses_lora, tmp_path):
    """GGUF reorders Llama's rows for rotation, and transposes GPT-2's matrices."""
    module = make_transformer(tmp_path, **MODELS[name]).module
    path = export_gguf(tmp_path, tmp_path / "model.gguf", encoder("F32"))
    lora = {"lora_rank": RANK, "lora_alpha": ALPHA, "lora_targets": "q,up"} if uses_lora else {}
    trainer = Trainer(model=path, sequence=SEQUENCE, batch=BATCH, **lora)
    module = add_adapters(module, trainer, "q,up") if uses_lora else module
    check_gradients(trainer, module, *draw_batch(module, 3))


@pytest.mark.parametrize("name", ["tied-fp16", "qwen3", "gpt2"])
def test_fifty_steps_follow_adamw(name, tmp_path):
    module = make_transformer(tmp_path, **MODELS[name]).module
    trainer = Trainer(model=tmp_path, sequence=SEQUENCE, batch=1, weight_decay=0.3, clip=3.0)
    groups = [
        {"params": [p for p in module.parameters() if p.ndim == rank], "weight_decay": decay}
        for rank, decay in [(2, 0.3), (1, 0.0)]
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=1e-8)
    losses, norms = [], []
    for step in range(50):
        rate = 2e-3 * min((step + 1) / 10, 1)
        tokens, targets = draw_batch(module, step % 4, batch=2)
        for row in range(2):
            trainer.accumulate(tokens[row], targets[row])
        update = trainer.update(rate)

        optimizer.zero_grad()
        loss = loss_of(module, tokens, targets)
        loss.backward()
        norms.append(torch.nn.utils.clip_grad_norm_(module.parameters(), 3.0).item())
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        losses.append(loss.item())

        assert abs(update.loss - losses[-1]) < LOSS_TOLERANCE * min(losses[-1], 1), step
        assert update.gradient_norm == pytest.approx(norms[-1], rel=LOSS_TOLERANCE)

    assert losses[-1] < losses[0] / 2
    assert min(norms) < 3.0 < max(norms)
