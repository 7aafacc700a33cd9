"""Hugging Face's libraries on the npu device. They are the `models` extra."""

import copy
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from pypto_pro.runtime.cpu import CpuLauncher
from tests.support import cpu_only

transformers = pytest.importorskip("transformers")
pytest.importorskip("accelerate")

EXAMPLE = Path(__file__).parents[2] / "examples" / "models" / "gpt2.py"


def tiny_gpt2():
    torch.manual_seed(0)
    sizes = {"vocab_size": 32, "n_positions": 8, "n_embd": 16, "n_layer": 1, "n_head": 2}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))


@cpu_only
def test_distilgpt2_with_our_kernels_gives_the_logits_and_tokens_of_plain_torch(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    example = runpy.run_path(str(EXAMPLE))
    launches = Counter()
    launch = CpuLauncher.launch

    def counted(launcher, *args):
        launches[launcher._source.name] += 1
        launch(launcher, *args)

    monkeypatch.setattr(CpuLauncher, "launch", counted)
    inputs = transformers.AutoTokenizer.from_pretrained(example["MODEL"])("The cat sat on the", return_tensors="pt")
    options = {"max_new_tokens": 4, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    plain = transformers.AutoModelForCausalLM.from_pretrained(example["MODEL"], dtype=torch.float32)
    expected = plain.generate(**inputs, **options)
    with torch.no_grad():
        exact = plain.double()(expected.sequences[:, :-1]).logits[0, -4:]

    result = example["load_with_kernels"]().generate(**inputs.to("npu:0"), **options)

    assert result.sequences.tolist() == expected.sequences.tolist()
    # Both round to FP32 at each step, in different orders. So both should be about as far from FP64.
    our_error = (torch.cat(result.logits).cpu() - exact).abs()
    torch_error = (torch.cat(expected.logits) - exact).abs()
    assert our_error.max() <= 2 * torch_error.max()
    # For each token, 6 layers with two norms each, and a last norm.
    assert launches == {"k_layer_norm_kernel": 4 * 13, "k_gelu_kernel": 4 * 6, "k_softmax_kernel": 4 * 6}


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 16}
MODELS = {
    "BertForMaskedLM": SMALL,
    "LlamaForCausalLM": SMALL | {"num_key_value_heads": 2},
    "MixtralForCausalLM": SMALL | {"num_key_value_heads": 2, "num_local_experts": 3},
    "T5ForConditionalGeneration": {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "decoder_start_token_id": 0},
}


@cpu_only
@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_the_loss_and_gradients_that_it_has_on_the_cpu(name):
    torch.manual_seed(0)
    architecture = getattr(transformers, name)
    on_cpu = architecture(architecture.config_class(vocab_size=32, **MODELS[name])).eval()
    tokens = torch.randint(3, 32, (2, 6))

    def loss_and_gradients(model):
        loss = model(input_ids=tokens.to(model.device), labels=tokens.to(model.device)).loss
        return loss, torch.autograd.grad(loss, list(model.parameters()))

    result = loss_and_gradients(copy.deepcopy(on_cpu).npu())

    torch.testing.assert_close(result, loss_and_gradients(on_cpu), check_device=False)


def test_device_map_auto_puts_the_model_on_the_device(device, tmp_path):
    on_cpu = tiny_gpt2().eval()
    on_cpu.save_pretrained(tmp_path)
    tokens = torch.arange(8)[None]

    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, device_map="auto")

    assert {parameter.device.type for parameter in model.parameters()} == {"npu"}
    torch.testing.assert_close(model(tokens.to(model.device)).logits.cpu(), on_cpu(tokens).logits)


@cpu_only
@pytest.mark.filterwarnings("ignore:the npu device converts to float32")
@pytest.mark.parametrize(("precision", "dtype"), [("fp16", torch.float16), ("bf16", torch.bfloat16)])
def test_a_trainer_that_resumes_ends_with_the_weights_of_one_that_never_stopped(tmp_path, precision, dtype):
    rows = torch.randint(32, (8, 8), generator=torch.Generator().manual_seed(0))
    data = [{"input_ids": row, "labels": row} for row in rows]
    seen = []

    def train(folder, checkpoint=None):
        model = tiny_gpt2()
        model.lm_head.register_forward_hook(lambda _, inputs, logits: seen.append((logits.device.type, logits.dtype)))
        settings = {"max_steps": 4, "save_steps": 2, "per_device_train_batch_size": 2, "learning_rate": 0.01}
        arguments = transformers.TrainingArguments(folder, report_to=[], **settings, **{precision: True})
        transformers.Trainer(model, arguments, train_dataset=data).train(checkpoint)
        return model.lm_head.weight.cpu()

    whole = train(tmp_path / "whole")
    resumed = train(tmp_path / "resumed", str(tmp_path / "whole" / "checkpoint-2"))

    assert seen == [("npu", dtype)] * (4 + 2)
    assert not torch.equal(whole, tiny_gpt2().lm_head.weight)
    assert torch.equal(resumed, whole)
