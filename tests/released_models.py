"""The released XML and ReLoCLNet, from the user's own checkouts, holding our weights."""

import re

import torch

from cdcl_baselines.models.reloclnet import ReLoCLNet
from tests.peers import imported

NAMES = [
    (r"query_projection\.", "query_input_proj."),
    (r"^(video|sub)\.projection\.", r"\1_input_proj."),
    (r"_input_proj\.linear", "_input_proj.net.1"),
    (r"query_positions\.", "query_pos_embed."),
    (r"clip_positions\.", "ctx_pos_embed."),
    (r"\.table\.", ".position_embeddings."),
    (r"query_layers\.0", "query_encoder"),
    (r"query_layers\.1", "query_encoder1"),
    (r"^(video|sub)\.layers\.(\d)", lambda found: f"{found[1]}_encoder{int(found[2]) + 1}"),
    (r"^(video|sub)\.cross\.attention", r"\1_cross_att"),
    (r"^(video|sub)\.cross\.norm", r"\1_cross_layernorm"),
    (r"^(video|sub)\.query\.", r"\1_query_linear."),
    (r"(encoder\d?)\.attention", r"\1.self"),
    (r"(encoder\d?)\.output", r"\1.output.dense"),
    (r"(encoder\d?)\.norm", r"\1.output.LayerNorm"),
    (r"\.norm\.", ".LayerNorm."),
    (r"^pooling", "modular_vector_mapping"),
]


def released(checkout, ours, widths):
    settings = ours.settings
    xml = (
        None
        if isinstance(ours, ReLoCLNet)
        else imported(checkout, "baselines.crossmodal_moment_localization.model_xml")
    )
    module = xml or imported(checkout, "method_tvr.model")
    config = module.edict(
        xml.xml_base_config if xml else {},
        visual_input_size=widths["video"] + 2 * settings.endpoints,
        sub_input_size=widths["subtitles"] + 2 * settings.endpoints,
        query_input_size=widths["queries"],
        hidden_size=settings.width,
        n_heads=settings.heads,
        max_ctx_l=settings.positions,
        max_desc_l=30,
        conv_kernel_size=5,
        conv_stride=1,
        input_drop=0.1,
        drop=0.1,
        initializer_range=0.02,
        margin=0.1,
        ranking_loss_type="hinge",
        use_hard_negative=False,
        hard_pool_size=20,
        lw_neg_q=1,
        lw_neg_ctx=1,
        lw_st_ed=0.01,
        lw_fcl=0.03,
        lw_vcl=0.03,
    )
    model = module.XML(config) if xml else module.ReLoCLNet(config)
    model.load_state_dict(_renamed(ours.state_dict()))
    return model


def _renamed(state):
    theirs = {
        f"merged_{end}_predictor.weight": row[None, None]
        for end, row in zip(("st", "ed"), state.pop("filters"), strict=True)
    }
    for name, value in state.items():
        name = name.replace("subtitles.", "sub.")
        for pattern, replacement in NAMES:
            name = re.sub(pattern, replacement, name)
        theirs[name] = value
    return theirs


def padded_inputs(ours, batch, length=None):
    """One of our batches as the keywords of the released `forward`, prepared as its data loader does."""

    def unit(x):
        return x / (x.norm(dim=-1, keepdim=True) + 1e-5)

    def padded(rows, packing, length):
        missing = (length or packing.mask.shape[1]) - packing.mask.shape[1]
        features = packing.pad(rows) * packing.mask[..., None]
        return torch.nn.functional.pad(features, (0, 0, 0, missing)), torch.nn.functional.pad(
            packing.mask.float(), (0, missing)
        )

    packing, inputs = batch.clips.packing, {"st_ed_indices": batch.moments}
    inputs["query_feat"], inputs["query_mask"] = padded(unit(batch.queries.tokens), batch.queries.packing, None)
    for name, rows in batch.clips.features.items():
        rows = rows if name == "video" and rows.shape[1] == 3072 else unit(rows)
        if ours.settings.endpoints:
            rows = torch.cat(
                [
                    rows,
                    (packing.position / packing.length)[:, None],
                    ((packing.position + 1) / packing.length)[:, None],
                ],
                1,
            )
        key = name.replace("subtitles", "sub")
        inputs[f"{key}_feat"], inputs[f"{key}_mask"] = padded(rows, packing, length)
    if not isinstance(ours, ReLoCLNet):
        return inputs | {"tef_feat": None, "tef_mask": None}
    return inputs | {
        "match_labels": padded(packing.pack(batch.inside[..., None].float()), packing, length)[0][..., 0].long()
    }
