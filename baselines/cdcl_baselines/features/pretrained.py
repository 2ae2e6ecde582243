"""Load a Hugging Face model by name or from a folder. Only safetensors weights are read, and no remote code runs."""

import hashlib
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors
import transformers
from transformers.utils import cached_file

from cdcl_bench.errors import InputError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

CLIP = "openai/clip-vit-base-patch32"
# Its main branch has pickled weights only. This commit, by the hub's converter, adds the same weights as safetensors.
CLIP_REVISION = "c237dc49a33fc61debc9276459120b7eac67e7ef"
DIGEST_BLOCKS, BLOCK_BYTES = 1024, 4096
# Both transformers and sentence-transformers fetch GPU kernels from the hub unless told not to.
NO_REMOTE_CODE = {"trust_remote_code": False, "use_kernels": False}


def canonical(name: str) -> str:
    """A folder by its full path, so that a record of it holds in any working directory."""
    return str(Path(name).resolve()) if Path(name).is_dir() else str(name)


def weights_digest(name: str) -> str:
    """A digest of blocks spread evenly through a folder's weights, which is quick at any size. A hub name has none."""
    folder = Path(name)
    homes = [folder, *sorted(folder.glob("[0-9]*_*"))]  # sentence-transformers keeps layers in folders such as 2_Dense
    files = [path for home in homes for path in sorted(home.glob("*.safetensors"))]
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        with path.open("rb") as file:
            for start in range(0, size, max(BLOCK_BYTES, size // DIGEST_BLOCKS)):
                file.seek(start)
                digest.update(file.read(BLOCK_BYTES))
    return digest.hexdigest()[:16] if files else ""


def fetched(load: Callable[..., Any], name: str, *arguments: Any, **options: Any) -> Any:
    """The result of a loader, whose failures become short messages. Some tokenizers lack a library of their own."""
    try:
        return load(name, *arguments, **options)
    except (OSError, ValueError, ImportError, safetensors.SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].partition(" Check out")[0][:300]
        raise InputError(
            f"{name}: cannot be loaded as a Hugging Face model with safetensors weights: {cause}"
        ) from None


def has_file(name: str, file: str) -> bool:
    """Offline, whether the cache has it."""
    if Path(name).is_dir():
        return Path(name, file).is_file()
    quietly = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
    return fetched(cached_file, name, file, **quietly) is not None


def load_model(name: str, **options: Any) -> Any:
    if Path(name).is_dir():
        _refuse_pickles(str(name), "")
    load = transformers.AutoModel.from_pretrained
    return fetched(load, name, revision=_revision(name), use_safetensors=True, **NO_REMOTE_CODE, **options).eval()


def load_sentence_transformer(name: str, device: str, dtype: Any) -> Any:
    from sentence_transformers import SentenceTransformer

    def module_folders(name: str) -> list[str]:
        modules = Path(cached_file(name, "modules.json")).read_bytes()
        return [module["path"] for module in json.loads(modules)]

    for folder in fetched(module_folders, name):
        if folder or Path(name).is_dir():  # for the network itself, transformers finds the hub's converted copy
            _refuse_pickles(name, folder)
    network = {"dtype": dtype, "use_safetensors": True}
    return fetched(SentenceTransformer, name, device=device, model_kwargs=network, **NO_REMOTE_CODE).to(dtype)


def _refuse_pickles(name: str, folder: str) -> None:
    prefix = f"{folder}/" if folder else ""
    if any(has_file(name, prefix + file) for file in ("model.safetensors", "model.safetensors.index.json")):
        return
    if has_file(name, f"{prefix}pytorch_model.bin"):
        raise InputError(
            f"{name}: has its weights only as {prefix}pytorch_model.bin, a pickle, which is never read here. "
            "Use a copy with model.safetensors. For OpenAI's CLIP ViT-B/32, this adds that file: "
            f"hf download {CLIP} model.safetensors --revision {CLIP_REVISION} --local-dir {shlex.quote(name)}"
        )


def _revision(name: str) -> str:
    return CLIP_REVISION if name == CLIP else "main"


def model_type(name: str) -> str:
    load = transformers.AutoConfig.from_pretrained
    return str(fetched(load, name, revision=_revision(name), trust_remote_code=False).model_type)


def load_tokenizer(name: str) -> Any:
    tokenizer = fetched(transformers.AutoTokenizer.from_pretrained, name, trust_remote_code=False, padding_side="right")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer
