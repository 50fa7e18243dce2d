"""GPT-2 and SmolLM2 on real text, beside transformers and on every engine."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import transformers

from bench.language_models import LANGUAGE_MODELS, SMOLLM2, LanguageModel
from support.generation import generate, greedy_regret, perplexity, worst_error
from support.transformer import Transformer, load_transformer

pytestmark = pytest.mark.long

# Enough for more than one chunk, so that later ones attend to the cache.
CHARACTERS = 1000
TOLERANCE = 0.01  # of the logits' spread
PERPLEXITY_TOLERANCE = 0.02


@dataclass(frozen=True)
class Passage:
    model: LanguageModel
    oracle: Transformer
    path: Path
    tokens: list[int]
    logits: np.ndarray

    def read(self, tool, path, *flags, **options):
        return generate(tool, path, "--prompt-file", self.path, *flags, **options)

    def check_perplexity(self, logits):
        expected = perplexity(self.logits, self.tokens)
        assert perplexity(logits, self.tokens) == pytest.approx(expected, rel=PERPLEXITY_TOLERANCE)


@pytest.fixture(scope="module", params=LANGUAGE_MODELS)
def passage(request, corpus, language_model, tmp_path_factory):
    model = language_model(request.param)
    text = (corpus / "data/text/tinyshakespeare.txt").read_text()[:CHARACTERS]
    path = tmp_path_factory.mktemp("passage") / "passage.txt"
    path.write_text(text)
    tokens = transformers.AutoTokenizer.from_pretrained(model.folder).encode(text)
    oracle = load_transformer(model.folder)
    return Passage(model, oracle, path, tokens, oracle.logits(tokens))


@pytest.fixture(scope="module")
def cpu_perplexity(passage, anekit):
    return perplexity(passage.read(anekit, passage.model.folder)[0], passage.tokens)


@pytest.mark.parametrize("form", ["folder", "gguf"])
def test_logits_match_transformers(form, passage, anekit):
    path = passage.model.folder if form == "folder" else passage.model.gguf("F16")
    logits, _ = passage.read(anekit, path)

    # Softmax ignores a shift of a whole row, and GPT-2's rows lie a hundred below zero.
    shift = np.mean(logits - passage.logits, axis=1, keepdims=True)
    assert worst_error(logits - shift, passage.logits) < TOLERANCE
    np.testing.assert_allclose(shift, 0, atol=0.01 * np.abs(passage.logits).max())


def test_int8_weights_keep_the_perplexity(passage, anekit):
    passage.check_perplexity(passage.read(anekit, passage.model.folder, "--weights", "int8")[0])
    if "Q8_0" in passage.model.gguf_types:
        passage.check_perplexity(passage.read(anekit, passage.model.gguf("Q8_0"))[0])


@pytest.mark.parametrize(("engine", "chip"), [("sim", "m1"), ("ane", "m4")])
def test_prefill_with_the_engines_arithmetic(engine, chip, passage, cpu_perplexity, request):
    tool = request.getfixturevalue("standin" if engine == "ane" else "anekit")
    logits, report = passage.read(tool, passage.model.folder, "--chip", chip, engine=engine, new=8)

    ratio = perplexity(logits, passage.tokens) / cpu_perplexity
    print(f"perplexity {ratio:.4f} of cpu's, {report['prefill_ane_flop_share']:.1%} on the ANE")
    assert abs(ratio - 1) < PERPLEXITY_TOLERANCE
    assert report["prefill_ane_flop_share"] >= 0.95
    continued = passage.oracle.logits(passage.tokens + report["tokens"][:-1])[-8:]
    assert greedy_regret(continued, report["tokens"]) < 0.1


def test_a_chat_matches_transformers(language_model, anekit):
    folder = language_model("smollm2").folder
    question = "What is the capital of France?"
    system = "Answer in one word."
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(
        [{"role": "system", "content": system}, {"role": "user", "content": question}],
        add_generation_prompt=True,
        return_tensors="pt",
    )
    tokens = load_transformer(folder).module.generate(
        prompt, attention_mask=prompt.new_ones(prompt.shape), max_new_tokens=12, do_sample=False
    )
    reply = tokenizer.decode(tokens[0, prompt.shape[1] :], skip_special_tokens=True)

    flags = ["--chat", "-p", question, "-n", 12, "--temperature", 0, "--system", system]
    for path in (folder, SMOLLM2.gguf("F16")):
        report = anekit.json("generate", path, *flags)
        assert (report["text"], report["prompt_tokens"]) == (reply, prompt.shape[1])
