"""Encoders whose own documentation asks for something other than what CLIP and BERT do."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.features import pretrained
from cdcl_baselines.features.frames import read_frames
from cdcl_baselines.features.image_encoder import ImageEncoder
from cdcl_baselines.features.text_encoders import load_text_encoder
from cdcl_baselines.features.texts import encode_like
from cdcl_bench import InputError
from cdcl_bench.features.origin import Origin
from tests.conftest import refused, run, write, write_lines
from tests.toys import options, write_video

TOWER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
EXACT = {"precision": "float32", "device": "cpu"}


def saved(model, **preprocessing):
    model.eval().save_pretrained("model")
    write("model/preprocessor_config.json", {"size": {"height": 32, "width": 32}} | preprocessing)
    return model


@pytest.fixture
def siglip(bert):
    shutil.copytree(bert, "model")
    torch.manual_seed(0)
    text = TOWER | {"vocab_size": 40, "max_position_embeddings": 12, "bos_token_id": 2, "eos_token_id": 3}
    config = transformers.SiglipConfig(text_config=text, vision_config=TOWER | {"image_size": 32, "patch_size": 8})
    return saved(transformers.SiglipModel(config))


def stripes():
    """A wide picture, whose sides a centre crop would lose."""
    return np.repeat(np.array([[(250, 0, 0), (0, 250, 0), (0, 0, 250)]], np.uint8), 64, 1).repeat(64, 0)


@torch.no_grad()
def test_siglip_reads_unmasked_rows_of_full_length(siglip):
    texts = ["the chef", "the nurse opens the box ."]
    ids = transformers.AutoTokenizer.from_pretrained("model")(texts, padding="max_length", max_length=12)["input_ids"]
    expected = siglip.get_text_features(input_ids=torch.tensor(ids)).pooler_output
    rows = load_text_encoder("model", **EXACT).encode(texts, tokens=True)
    np.testing.assert_allclose([own[0] for own in rows], expected, atol=1e-5)
    assert list(map(len, rows)) == [3, 7]


def test_a_model_that_takes_whole_pictures_gets_no_crop(siglip):
    (frame,), _ = read_frames(write_video("a.mp4", [stripes()], crf="5"), ImageEncoder("model", **EXACT).shape)
    expected = np.asarray(Image.fromarray(stripes()).resize((32, 32), Image.Resampling.BICUBIC), float)
    assert np.abs(frame - expected).mean() < 10


@torch.no_grad()
def test_a_model_without_a_class_token_is_pooled():
    config = transformers.SwinConfig(image_size=32, embed_dim=8, depths=[1], num_heads=[2], window_size=2)
    model = saved(transformers.SwinModel(config), do_normalize=False)
    pixels = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    expected = model(torch.tensor(pixels).permute(0, 3, 1, 2) / 255).pooler_output
    np.testing.assert_allclose(ImageEncoder("model", **EXACT).encode(pixels), expected, atol=1e-5)


def test_features_of_any_two_tower_model_can_be_trained_on_and_searched(siglip):
    for i in range(4):
        write_video(f"videos/v{i}.mp4", [np.roll(stripes(), 40 * i, 1)] * 12)
    write("a.csv", "video_id,caption\n" + "".join(f"v{i},the box {'. ' * i}\n" for i in range(4)))
    run("import-split", "s", "--train=a.csv")
    run("extract", "videos", "videos", "--encoder=model", "-o", "frames")
    run("extract", "sentences", "--split=s", "--encoder=model", "-o", "texts")
    train = ["train", "clip4clip", "--split=s", *options({"heads": 2, "layers": 1, "epochs": 1})]
    run(*train, "--queries=texts", "--video=frames", "-o", "run")
    assert sorted(cdcl_baselines.search("the box", "run")["video_id"]) == ["v0", "v1", "v2", "v3"]
    assert "is not CLIP" in refused(*train, "--clip=model", "--video=videos")


def sentence_model(bert, pooling="mean", dense=False, prompt=""):
    import sentence_transformers as library
    from sentence_transformers.sentence_transformer import modules as layers

    modules = [layers.Transformer(bert), layers.Pooling(16, pooling_mode=pooling)]
    if dense:
        modules += [layers.Dense(16, 10), layers.Normalize()]
    prompts = {"prompts": {"query": prompt}, "default_prompt_name": "query"} if prompt else {}
    library.SentenceTransformer(modules=modules, device="cpu", **prompts).save("model", create_model_card=False)
    return library.SentenceTransformer("model", device="cpu")


@pytest.mark.parametrize("pipeline", [{"dense": True}, {"pooling": "cls"}, {"prompt": "the pilot . "}], ids=str)
def test_sentence_transformers_applies_its_own_pipeline(bert, pipeline):
    texts = ["the nurse opens the box .", "the chef"]
    expected = sentence_model(bert, **pipeline).encode(texts)
    labels = write_lines("a.jsonl", [{"desc_id": i, "desc": text} for i, text in enumerate(texts)])
    write_lines("captions/v.jsonl", [{"moment": i, "description": text} for i, text in enumerate(texts)])
    queries = cdcl_baselines.extract_queries(labels, "q", encoder="model", **EXACT)
    captions = cdcl_baselines.extract_captions("captions", "c", encoder="model", **EXACT)
    np.testing.assert_allclose([queries.sentence("0"), queries.sentence("1")], expected, atol=1e-5)
    np.testing.assert_allclose(captions["v"], expected, atol=1e-5)
    np.testing.assert_allclose(encode_like(queries.origin, texts[1], device="cpu"), queries["1"], atol=1e-5)
    assert len(queries["1"]) == 3 + len(pipeline.get("prompt", "").split())


def test_multilingual_clip_gives_the_librarys_own_vectors(tvr_val):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/clip-ViT-B-32-multilingual-v1"
    try:
        library = SentenceTransformer(name, device="cpu")
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    queries = cdcl_bench.read_annotations(tvr_val).take(range(8))
    store = cdcl_baselines.extract_queries(queries, "q", encoder=name, **EXACT)
    assert store.width == 512
    np.testing.assert_allclose(list(map(store.sentence, queries.ids)), library.encode(queries.texts), atol=1e-5)


def test_a_search_encodes_as_its_store_was_made(bert):
    sentence_model(bert, pooling="cls")
    older = Origin("queries", pretrained.canonical("model"))  # format 1 took the mean of every model's tokens
    (mean,) = load_text_encoder(bert, **EXACT).encode(["the chef"], tokens=True)
    np.testing.assert_allclose(encode_like(older, "the chef", device="cpu"), mean, atol=1e-5)
    retrained = Origin("queries", older.encoder, weights="those of last week")
    with pytest.raises(InputError, match="is not the encoder that made"):
        encode_like(retrained, "the chef")


def test_pickled_weights_are_refused_with_a_way_to_get_others(bert, clip):
    shutil.copytree(clip, "copy")
    Path("copy/model.safetensors").rename("copy/pytorch_model.bin")
    with pytest.raises(InputError, match=r"hf download \S+ model.safetensors --revision \w{40} --local-dir copy"):
        pretrained.load_model("copy")
    sentence_model(bert, dense=True)
    Path("model/2_Dense/model.safetensors").rename("model/2_Dense/pytorch_model.bin")
    with pytest.raises(InputError, match=r"2_Dense/pytorch_model\.bin, a pickle"):
        load_text_encoder("model", pipeline="sentence-transformers")


def test_the_default_clip_loads_offline_though_its_main_branch_has_no_safetensors(clip, monkeypatch):
    """A tiny model stands in for it, in a cache that is laid out as the hub's client leaves it."""
    home, main = Path("hub/models--openai--clip-vit-base-patch32"), "0" * 40
    for revision in (main, pretrained.CLIP_REVISION):
        shutil.copytree(clip, home / "snapshots" / revision)
    (home / "snapshots" / main / "model.safetensors").unlink()
    write(home / "refs/main", main)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    write_video("videos/v.mp4", [stripes()])
    assert "1 arrays of width 16" in run("extract", "videos", "videos", "-o", "frames")
    assert encode_like(cdcl_baselines.open_features("frames").origin, "a box").shape[1] == 16


def test_no_kernel_is_fetched_from_the_hub(clip, bert):
    sentence_model(bert)
    networks = [pretrained.load_model(clip), pretrained.load_sentence_transformer("model", "cpu", torch.float32)]
    assert not any(getattr(module, "use_kernels", False) for network in networks for module in network.modules())
