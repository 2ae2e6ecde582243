"""Sentence and token vectors from any Hugging Face text encoder, or from CLIP's text tower."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from cdcl_baselines.devices import choose_device, choose_precision
from cdcl_baselines.features.pretrained import load_model, load_tokenizer
from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError

log = logging.getLogger(__name__)
MAX_TOKENS = 512


class TextEncoder:
    def __init__(self, name: str, layer: int = -1, device: str = "auto", precision: str = "auto") -> None:
        self.device, self.layer = choose_device(device), layer
        model = load_model(name, dtype=choose_precision(self.device, precision))
        self.projection = getattr(model, "text_projection", None)
        self.two_towers = hasattr(model, "text_model")
        model.to(self.device)
        self.model = model.text_model if self.two_towers else model
        if getattr(model.config, "is_encoder_decoder", False):
            self.model = model.get_encoder()
        if not self.two_towers and self.model.main_input_name != "input_ids":
            raise InputError(f"{name}: does not encode text. Choose a text encoder or a CLIP model.")
        config = self.model.config
        if not -config.num_hidden_layers - 1 <= layer <= config.num_hidden_layers or (self.two_towers and layer != -1):
            raise InputError(f"{name}: has no layer {layer} to read text from.")
        self.tokenizer = load_tokenizer(name)
        self.limit = min(
            self.tokenizer.model_max_length, getattr(config, "max_position_embeddings", 1 << 30), MAX_TOKENS
        )
        # SigLIP is trained on unmasked rows of full length, and projects their last place with a head of its own.
        self.head = self.model.head if config.model_type.startswith("siglip") else None
        last = self.projection or self.head
        self.width: int = config.hidden_size if last is None else last.out_features

    def encode(self, texts: Sequence[str], *, tokens: bool, limit: int | None = None) -> list[Floats]:
        """For each text, its sentence vector and then, with `tokens`, a row for each token but the special ones."""
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return []
        encoded = self.tokenizer(
            distinct, truncation=True, max_length=min(limit or self.limit, self.limit), return_special_tokens_mask=True
        )
        ids, special = encoded["input_ids"], encoded["special_tokens_mask"]
        if not limit and (cut := sum(len(row) == self.limit for row in ids)):
            log.warning("%d texts reach the encoder's limit of %d tokens, and are cut there.", cut, self.limit)
        found: dict[str, Floats] = {}
        for rows in self._batches([self.limit if self.head else len(row) for row in ids]):
            sentences, states = self._forward([ids[row] for row in rows], tokens)
            for i, row in enumerate(rows):
                words = states[i, np.flatnonzero(np.equal(special[row], 0))] if tokens else sentences[:0]
                found[distinct[row]] = np.concatenate([sentences[i : i + 1], words])
        return [found[text] for text in texts]

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        """Texts of like length go together, so that little is padding."""
        budget = 2048 if self.device.type == "cpu" else 65536
        order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
        while order:
            count = max(1, budget // max(1, lengths[order[0]]))
            yield order[:count]
            del order[:count]

    @torch.inference_mode()
    def _forward(self, ids: list[list[int]], tokens: bool) -> tuple[Floats, Any]:
        longest, pad = self.limit if self.head else max(1, len(ids[0])), self.tokenizer.pad_token_id
        padded = torch.tensor([row + [pad] * (longest - len(row)) for row in ids], device=self.device)
        counts = torch.tensor([max(1, len(row)) for row in ids], device=self.device)[:, None]
        mask = torch.arange(longest, device=self.device) < counts
        seen = None if self.head else mask.long()
        output = self.model(input_ids=padded, attention_mask=seen, output_hidden_states=self.layer != -1)
        states = output.last_hidden_state if self.layer == -1 else output.hidden_states[self.layer]
        sentences = output.pooler_output if self.two_towers else (states.float() * mask[..., None]).sum(1) / counts
        if self.projection is not None:
            sentences, states = self.projection(sentences), self.projection(states)
        elif self.head:
            states = self.head(states)
        return sentences.float().cpu().numpy(), states.float().cpu().numpy() if tokens else None
