"""Encoders whose own documentation asks for something other than what CLIP and BERT do."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import cdcl_baselines
from cdcl_baselines.features.frames import read_frames
from cdcl_baselines.features.image_encoder import ImageEncoder
from cdcl_baselines.features.text_encoders import load_text_encoder
from tests.conftest import refused, run, write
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
