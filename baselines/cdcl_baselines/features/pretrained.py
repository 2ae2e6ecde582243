"""Load a Hugging Face model by name or from a folder. Only safetensors weights are read, and no remote code runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import transformers

from cdcl_bench.errors import InputError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def canonical(name: str) -> str:
    """A folder by its full path, so that a record of it holds in any working directory."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def fetched(load: Callable[..., Any], name: str, **options: Any) -> Any:
    try:
        return load(name, **options)
    except (OSError, ValueError, ImportError) as error:  # some tokenizers need a library of their own
        cause = str(error).strip().splitlines()[0].partition(" Check out")[0][:300]
        raise InputError(
            f"{name}: cannot be loaded as a Hugging Face model with safetensors weights: {cause}"
        ) from None


def load_model(name: str, **options: Any) -> Any:
    load = transformers.AutoModel.from_pretrained
    return fetched(load, name, use_safetensors=True, trust_remote_code=False, **options).eval()


def model_type(name: str) -> str:
    return str(fetched(transformers.AutoConfig.from_pretrained, name, trust_remote_code=False).model_type)


def load_tokenizer(name: str) -> Any:
    tokenizer = fetched(transformers.AutoTokenizer.from_pretrained, name, trust_remote_code=False, padding_side="right")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer
