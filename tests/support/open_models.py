"""Tiny models with random weights. Import this only where torch and transformers are installed."""

import tokenizers
import torch
import transformers

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|end|>"
CHAT = "{% for m in messages %}<{{ m.role }}>{{ m.content }}" + END + "{% endfor %}<assistant>"
SIZES = {
    "vocab_size": 300,
    "hidden_size": 32,
    "intermediate_size": 32,
    "head_dim": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,  # so that heads differ, and attention matters to the answer
    "pad_token_id": 0,
}


def tiny_model(kind="llama", **changes):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **{**SIZES, **changes})
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def saved(folder, model, chat=CHAT):
    """The folder, with the model and a tokenizer that has merged a few bytes."""
    merging = tokenizers.ByteLevelBPETokenizer()
    merging.train_from_iterator(
        ["Yes. Return the sum. Return None."] * 2, 290, show_progress=False, special_tokens=[END]
    )
    backend = tokenizers.Tokenizer.from_str(merging.to_str())
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=END)
    tokenizer.chat_template = chat
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)
