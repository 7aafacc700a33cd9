"""Generates text with distilgpt2, whose LayerNorm, GELU and softmax are replaced by the kernels of three examples.

    pip install ".[models]"
    pypto-pro run examples/models/gpt2.py "The meaning of life is"

The first run downloads the model, about 350 MB. The kernels have no backward, so this is for inference only.
"""

import argparse
import sys
from pathlib import Path

import torch
import torch_npu  # noqa: F401
from transformers import AttentionInterface, AttentionMaskInterface, AutoModelForCausalLM, AutoTokenizer
from transformers.masking_utils import eager_mask

sys.path.insert(0, str(Path(__file__).parents[1]))

from gelu import gelu
from layer_norm import layer_norm
from softmax import softmax

MODEL = "distilbert/distilgpt2"


def as_rows(x):
    return x.contiguous().view(-1, x.shape[-1])


class LayerNorm(torch.nn.Module):
    def __init__(self, original):
        super().__init__()
        self.weight, self.bias, self.eps = original.weight, original.bias, original.eps

    def forward(self, x):
        return layer_norm(as_rows(x), self.weight, self.bias, self.eps).view(x.shape)


class Gelu(torch.nn.Module):
    def forward(self, x):
        return gelu(x, approximate="tanh")


def attention(module, query, key, value, attention_mask, scaling, **unused):
    scores = query @ key.mT * scaling
    if attention_mask is not None:
        scores = scores + attention_mask
    weights = softmax(as_rows(scores)).view(scores.shape)
    return (weights @ value).transpose(1, 2), weights


def load_with_kernels():
    AttentionInterface.register("pypto_pro", attention)
    AttentionMaskInterface.register("pypto_pro", eager_mask)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32, attn_implementation="pypto_pro")
    for block in model.transformer.h:
        block.ln_1 = LayerNorm(block.ln_1)
        block.ln_2 = LayerNorm(block.ln_2)
        block.mlp.act = Gelu()
    model.transformer.ln_f = LayerNorm(model.transformer.ln_f)
    return model.requires_grad_(False).to("npu:0")


def main():
    parser = argparse.ArgumentParser(description="Continue a text with distilgpt2.")
    parser.add_argument("prompt", nargs="?", default="The meaning of life is")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = load_with_kernels()
    inputs = tokenizer(options.prompt, return_tensors="pt").to(model.device)
    tokens = model.generate(**inputs, max_new_tokens=options.tokens, do_sample=False)
    print(tokenizer.decode(tokens[0]))


if __name__ == "__main__":
    main()
