"""Sentence and token vectors from a text encoder. Each kind of encoder has its own rule for the sentence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines.devices import choose_device, choose_precision
from cdcl_baselines.features.pretrained import has_file, load_model, load_sentence_transformer, load_tokenizer
from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError
from cdcl_bench.findings import Finding, warn_once

SENTENCE_TRANSFORMERS = "sentence-transformers"
MAX_TOKENS = 512
TOKENS_PER_BATCH = {"cpu": 2048, "cuda": 65536}
TEXTS_PER_BATCH = {"cpu": 64, "cuda": 512}


def pipeline_of(name: str, layer: int) -> str:
    """A sentence-transformers model brings its own pooling. Asking for an inner layer reads the bare network."""
    return SENTENCE_TRANSFORMERS if layer == -1 and has_file(name, "modules.json") else ""


def load_text_encoder(
    name: str, layer: int = -1, pipeline: str = "", device: str = "auto", precision: str = "auto"
) -> TextEncoder:
    where = choose_device(device)
    dtype = choose_precision(where, precision)
    if pipeline == SENTENCE_TRANSFORMERS:
        return SentenceTransformersEncoder(name, where, dtype)
    model = load_model(name, dtype=dtype)
    if not hasattr(model, "text_model"):
        return MeanOfTokens(name, model, where, layer)
    if layer != -1:
        raise InputError(f"{name}: only its last layer is in the space of its images. Leave out --layer.")
    if model.config.model_type.startswith("siglip"):
        return SiglipText(name, model, where)
    return ClipText(name, model, where)


class TextEncoder(ABC):
    width: int

    def encode(self, texts: Sequence[str], *, tokens: bool, limit: int | None = None) -> list[Floats]:
        """For each text, its sentence vector and then, with `tokens`, a row for each token but the special ones."""
        distinct = list(dict.fromkeys(texts))
        with torch.inference_mode():
            found = dict(self._encode(distinct, tokens, limit)) if distinct else {}
        return [found[text] for text in texts]

    @abstractmethod
    def _encode(self, texts: list[str], tokens: bool, limit: int | None) -> Iterator[tuple[str, Floats]]:
        """Each text with its rows, in any order."""


class _BareNetwork(TextEncoder):
    """A network of the transformers library, whose input we tokenize and batch."""

    pads_to_limit = False

    def __init__(self, name: str, network: Any, device: torch.device) -> None:
        self.network, self.device = network.to(device), device
        self.tokenizer = load_tokenizer(name)
        positions = getattr(network.config, "max_position_embeddings", MAX_TOKENS)
        self.limit: int = min(self.tokenizer.model_max_length, positions, MAX_TOKENS)

    @abstractmethod
    def _forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(texts, width) sentence vectors and (texts, tokens, width) token vectors."""

    def _encode(self, texts: list[str], tokens: bool, limit: int | None) -> Iterator[tuple[str, Floats]]:
        most = min(limit or self.limit, self.limit)
        encoded = self.tokenizer(texts, truncation=True, max_length=most, return_special_tokens_mask=True)
        ids, special = encoded["input_ids"], encoded["special_tokens_mask"]
        if not limit and any(len(row) == most for row in ids):
            _warn_of_cuts(most)
        for batch, length in self._batches([self.limit if self.pads_to_limit else len(row) for row in ids]):
            sentences, states = self._forward(*self._padded([ids[row] for row in batch], length))
            vectors = _numbers(torch.cat([sentences[:, None], states], dim=1) if tokens else sentences[:, None])
            for row, own in zip(batch, vectors, strict=True):
                words = np.flatnonzero(np.equal(special[row], 0)) if tokens else np.zeros(0, int)
                yield texts[row], own[np.append(0, 1 + words)]

    def _batches(self, lengths: list[int]) -> Iterator[tuple[list[int], int]]:
        """Texts of like length go together, so that little is padding. Each batch comes with its longest length."""
        order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
        while order:
            longest = max(1, lengths[order[0]])
            count = max(1, TOKENS_PER_BATCH[self.device.type] // longest)
            yield order[:count], longest
            del order[:count]

    def _padded(self, ids: list[list[int]], length: int) -> tuple[Tensor, Tensor]:
        padded = torch.tensor([row + [self.tokenizer.pad_token_id] * (length - len(row)) for row in ids])
        counts = torch.tensor([max(1, len(row)) for row in ids])
        mask = torch.arange(length) < counts[:, None]
        return padded.to(self.device), mask.long().to(self.device)


class MeanOfTokens(_BareNetwork):
    """BERT, RoBERTa, T5 and the like: the sentence is the mean of one layer's tokens."""

    def __init__(self, name: str, model: Any, device: torch.device, layer: int) -> None:
        network = model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model
        if network.main_input_name != "input_ids":
            raise InputError(f"{name}: does not encode text. Choose a text encoder or a CLIP model.")
        depth = network.config.num_hidden_layers
        if not -depth - 1 <= layer <= depth:
            raise InputError(f"{name}: has no layer {layer} to read text from. It has {depth}.")
        super().__init__(name, network, device)
        self.layer, self.width = layer, network.config.hidden_size

    def _forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(input_ids=ids, attention_mask=mask, output_hidden_states=self.layer != -1)
        states = (output.last_hidden_state if self.layer == -1 else output.hidden_states[self.layer]).float()
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True), states


class ClipText(_BareNetwork):
    """CLIP's text tower: the sentence is the end token. It and the other tokens are projected into the joint space."""

    def __init__(self, name: str, model: Any, device: torch.device) -> None:
        super().__init__(name, model.text_model, device)
        self.projection = getattr(model, "text_projection", torch.nn.Identity()).to(device)
        self.width = getattr(self.projection, "out_features", self.network.config.hidden_size)

    def _forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(input_ids=ids, attention_mask=mask)
        return self.projection(output.pooler_output), self.projection(output.last_hidden_state)


class SiglipText(_BareNetwork):
    """SigLIP is trained on unmasked rows of full length, and projects their last place with a head of its own."""

    pads_to_limit = True

    def __init__(self, name: str, model: Any, device: torch.device) -> None:
        super().__init__(name, model.text_model, device)
        self.width = self.network.head.out_features

    def _forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.network(input_ids=ids)
        return output.pooler_output, self.network.head(output.last_hidden_state)


class SentenceTransformersEncoder(TextEncoder):
    """The library applies the model's own prompt, pooling, dense layers and normalisation."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self.model = load_sentence_transformer(str(name), str(device), dtype)
        self.options = {"batch_size": TEXTS_PER_BATCH[device.type], "show_progress_bar": False}
        self.limit = self.model.max_seq_length
        self.width = len(self.model.encode("a", convert_to_tensor=True, **self.options))

    def _encode(self, texts: list[str], tokens: bool, limit: int | None) -> Iterator[tuple[str, Floats]]:
        if limit and self.limit and hasattr(self.model[0], "auto_model"):
            self.model.max_seq_length = min(limit, self.limit)
        size = TEXTS_PER_BATCH[self.model.device.type]
        ordered = sorted(texts, key=len)
        for first in range(0, len(ordered), size):
            batch = ordered[first : first + size]
            outputs = self.model.encode(batch, output_value=None, **self.options)
            sentences = _numbers(torch.stack([output["sentence_embedding"] for output in outputs]))
            words = [sentences[:0]] * len(batch)
            if "token_embeddings" in outputs[0]:  # static embeddings give the sentence alone
                mask = torch.stack([output["attention_mask"] for output in outputs]).cpu().numpy() > 0
                if not limit and (mask.sum(axis=1) == self.limit).any():
                    _warn_of_cuts(self.limit)
                if tokens:
                    words = self._token_vectors(outputs, mask)
            for text, sentence, own in zip(batch, sentences, words, strict=True):
                yield text, np.concatenate([sentence[None], own])

    def _token_vectors(self, outputs: list[dict[str, Tensor]], mask: np.ndarray) -> list[Floats]:
        """Each token goes through the layers after the network as a text of its own, into the sentence's space."""
        states = torch.cat([output["token_embeddings"] for output in outputs])[:, None]
        features = {"token_embeddings": states, "attention_mask": states.new_ones(len(states), 1, dtype=torch.long)}
        for module in list(self.model)[1:]:
            features = module(features)
        vectors = _numbers(features["sentence_embedding"][:, : self.width]).reshape(*mask.shape, self.width)
        ids = torch.stack([output["input_ids"] for output in outputs]).cpu().numpy()
        tokenizer = self.model.tokenizer
        special = [token for token in tokenizer.all_special_ids if token != tokenizer.unk_token_id]
        return [own[kept] for own, kept in zip(vectors, mask & ~np.isin(ids, special), strict=True)]


def _numbers(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()


def _warn_of_cuts(limit: int) -> None:
    text = f"Some texts reach the encoder's limit of {limit} tokens, and are cut there."
    warn_once([Finding("cut texts", text)], limit)  # texts come a batch at a time
