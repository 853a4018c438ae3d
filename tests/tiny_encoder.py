"""A tiny BERT encoder with random weights, for tests that should need no download."""

import json
import string
from pathlib import Path

import numpy as np

WIDTH, HEADS, LAYERS, POSITIONS = 32, 2, 2, 128
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
_WORDS = "good great fine bad awful poor the a was is it hotel room film and not very"


def tiny_encoder(folder, seed=0, words=()):
    """Writes the encoder into a folder, and returns the folder's path as `--encoder` takes it.

    Its tokenizer knows `words` and a few others, and spells the rest letter by letter.
    """
    from safetensors.numpy import save_file

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    letters = string.ascii_lowercase + string.digits
    pieces = [
        *SPECIAL,
        *letters,
        *(f"##{own}" for own in letters),
        *string.punctuation,
        *_WORDS.split(),
        *words,
    ]
    vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
    config = {
        "model_type": "bert",
        "hidden_act": "gelu",
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": POSITIONS,
        "layer_norm_eps": 1e-12,
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer(vocabulary)))
    save_file(_weights(len(vocabulary), np.random.default_rng(seed)), folder / "model.safetensors")
    return str(folder)


def _tokenizer(vocabulary):
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": vocabulary[own], "content": own, "special": True, **plain} for own in SPECIAL
        ],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _weights(tokens, rng):
    weights = {
        f"embeddings.{name}_embeddings.weight": rng.normal(0, spread, (rows, WIDTH))
        for name, rows, spread in [("word", tokens, 1), ("position", POSITIONS, 0.2), ("token_type", 2, 0.2)]
    }
    norms = ["embeddings"]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        square = [
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
            "attention.output.dense",
        ]
        shapes = dict.fromkeys(square, (WIDTH, WIDTH))
        shapes |= {"intermediate.dense": (2 * WIDTH, WIDTH), "output.dense": (WIDTH, 2 * WIDTH)}
        for name, shape in shapes.items():
            weights[f"{layer}.{name}.weight"] = rng.normal(0, 0.15, shape)
            weights[f"{layer}.{name}.bias"] = rng.normal(0, 0.1, shape[0])
        norms += [f"{layer}.attention.output", f"{layer}.output"]
    for name in norms:
        weights[f"{name}.LayerNorm.weight"] = rng.normal(1, 0.1, WIDTH)
        weights[f"{name}.LayerNorm.bias"] = rng.normal(0, 0.1, WIDTH)
    return {name: values.astype(np.float32) for name, values in weights.items()}
