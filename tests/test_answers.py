"""The answers of video LLMs: free text, in the layouts that their harnesses write."""

import ast
import json
import re
from math import inf

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.predictions.free_text import spans_in
from tests.conftest import given_folder, refused, run, scored, write, write_lines

ANSWERS = {
    "from 12.5 to 20 seconds": (12.5, 20),
    "The event 'person turn a light on' happens in the 24.3 - 30.4 seonds.": (24.3, 30.4),
    "0:12 - 0:20": (12, 20),
    "00:01:05.5\u201300:01:10": (65.5, 70),
    "It starts at 3.2s and ends at 9.8s.": (3.2, 9.8),
    "Start time: 4 seconds\nEnd time: 11 seconds": (4, 11),
    "1. **Starting time:** 0.8 seconds\n2. **Ending time:** 1.1 seconds": (0.8, 1.1),
    "The start time for this event is 0 seconds, and the end time is 12 seconds.": (0, 12),
    '```json\n{"start_time": 5.5, "end_time": 9, "confidence": 0.9}\n```': (5.5, 9),
    '```json\n{"end": "0:09", "start": "0:05"}\n```': (5, 9),
    '```json\n[{"event": "opens 2 doors", "timestamps": [3, 7.5]}]\n```': (3, 7.5),
    "<think>Maybe 1 to 2 seconds, or 3 - 4.</think><answer>12.54 to 17.83</answer>": (12.54, 17.83),
    "<think>from 1 to 2 seconds</think> [6, 8]": (6, 8),
    "First I thought 1 to 2 seconds. Final answer: 7 to 9 seconds": (7, 9),
    "<start>3.5</start><end>6</end>": (3.5, 6),
    "<2.5 seconds> - <7.0 seconds>": (2.5, 7),
    "The 2 men carry 3 to 4 boxes between 10 and 15 seconds.": (10, 15),
    "The 20-30 year old man sits down from 4 to 9.": (4, 9),
    "In this 30-second video, it happens from 5s to 12s.": (5, 12),
    "The video lasts 0 to 30 seconds, and she drinks from 8 to 14 seconds.": (8, 14),
    "from 1 minute 20 seconds to 2 minutes": (80, 120),
    "1m5s-1m30s": (65, 90),
    "from 1 to 2 minutes": (60, 120),
    "1500 - 4000 ms": (1.5, 4),
    "It begins at the 5-second mark and lasts for 3 seconds.": (5, 8),
    "He starts running at 5 seconds and continues until 9 seconds.": (5, 9),
    "from the 3rd second to the 10th second": (3, 10),
    "12.5, 20": (12.5, 20),
    "30 - 20 seconds": (20, 30),
    "<thinking>It could be 1 to 2 seconds.</thinking> 12 - 20 seconds": (12, 20),
    "The video starts at 0 seconds and ends at 30 seconds. The person sits from 5 to 10 seconds.": (5, 10),
    "In this 30-second video (0-30s), the person sits from 5s to 10s.": (5, 10),
    "The event lasts 3-4 seconds, from 12 to 16 seconds.": (12, 16),
    "It starts at 12 seconds and ends 8 seconds later.": (12, 20),
    "The event starts at around 12-13 seconds and ends at 20 seconds.": (12, 20),
    "00:00:12,500 --> 00:00:20,000": (12.5, 20),
    "12,5 - 20,5 seconds": (12.5, 20.5),
    "from 1,200 to 1,350 seconds": (1200, 1350),
    '{"start_ms": 1500, "end_ms": 2000}': (1.5, 2),
    "00:12 - 00:20: person opens the door": (12, 20),
    "The relevant clip is from 0 to 20 seconds.": (0, 20),
    "Start: 12.5\nEnd: 20\nConfidence: 0.9": (12.5, 20),
    "The event happens in 12 - 20 seconds. This answer is based on the frames.": (12, 20),
    "Starts at 0:12 (12 seconds) and ends at 0:20 (20 seconds).": (12, 20),
    "from 12.5 seconds (frame 25) to 20 seconds (frame 40)": (12.5, 20),
    "The start and end times are 12.5 and 20.0 seconds.": (12.5, 20),
    "It starts at 12 seconds and continues to 20 seconds.": (12, 20),
    "from the 12th to the 20th second": (12, 20),
    "in the first 5 seconds": (0, 5),
    "Nothing happens in the first 5 seconds. She sits from 9 to 12 seconds.": (9, 12),
    "from the beginning of the video to 8 seconds": (0, 8),
    "from [00:12] to [00:20]": (12, 20),
    "from t=12.5s to t=20s": (12.5, 20),
    "\\boxed{12.5, 20.0}": (12.5, 20),
    '{"start":12.5,"duration":7.5}': (12.5, 20),
    "<answer>A</answer><glue>[(12.5, 20.0)]</glue>": (12.5, 20),
    "[10. 20.]": (10, 20),
    "[12,125]": (12, 125),
    '```json\n{"reasoning": "From 0 to 5 seconds he walks in.", "start": 12, "end": 20}\n```': (12, 20),
    '{"why": "He says \\"hi\\" from 1 to 2 s first.", "timestamps": [12, 20]}': (12, 20),
    '{"answer": "It happens from 12 to 20 seconds.", "note": "He walks in from 0 to 5 s."}': (12, 20),
    '{"description": "She sits from 12 to 20 seconds."}': (12, 20),
    '{"from": 12, "to": 20}': (12, 20),
    "USER: Answer like 24.3 - 30.4 seconds. ASSISTANT: The event happens in 12 - 20 seconds.": (12, 20),
    "user\nAnswer as <answer>1 to 2</answer>.\nassistant\n12 - 20 seconds": (12, 20),
    "[INST] Answer like 1 - 2 seconds. [/INST] 12 - 20 seconds": (12, 20),
    "Find it. For example: The event happens in 24.3 - 30.4 seconds. It happens in 12 - 20 seconds.": (12, 20),
    "From 12 to 20 seconds she greets her assistant\n": (12, 20),
    "She sits often, for example from 12 to 20 seconds.": (12, 20),
    "It is not at 0-5 seconds, but at 12-20 seconds.": (12, 20),
    "The person does not move from 12 to 20 seconds.": (12, 20),
    "I am not sure, but it may be from 12 to 20 seconds.": (12, 20),
    "from ~12s to ~20s": (12, 20),
    "At 12 seconds the person reaches for the switch, and finishes at 20 seconds.": (12, 20),
    "The event starts at frame 24 (12.0s) and ends at frame 40 (20.0s).": (12, 20),
    "| Start | End |\n|---|---|\n| 12.5 | 20 |": (12.5, 20),
    "| Event | **End (s)** | Start (s) |\n|:--|--:|--:|\n| 2 men sit | 20 | 12 |\n| again | 40 | 30 |\nThat is all.": (
        12,
        20,
    ),
    "Here:\r\n| Start time | End time |\r\n| --- | --- |\r\n| 0:12 | 0:20 |\r\n| 0:30 | 0:40 |": (12, 20),
    "| Start (ms) | End (ms) |\n|---|---|\n| 1500 | 2000 |": (1.5, 2),
    "| Field | Value |\n|---|---|\n| Start | 12 s |\n| End | 20 s |": (12, 20),
    "| Start | 12 s |\n|---|---|\n| End | 20 s |": (12, 20),
    "| Event | Time |\n|---|---|\n| sits | 12 - 20 s |": (12, 20),
    "| People | Doors |\n|---|---|\n| 2 | 3 |": None,
    "from 12 seconds until the end of the video": (12, inf),
    "It starts at 0:12 and continues until the end.": (12, inf),
    "It starts at 12 s and ends at the end of the clip.": (12, inf),
    "from 12 seconds onwards": (12, inf),
    "from the beginning to the end of the video": (0, inf),
    "from 12 s to the end of the video (30.5 s)": (12, 30.5),
    "from 12 s until the end of the video at 30 seconds": (12, 30),
    "I watched from the start to the end. She sits from 12 to 20.": (12, 20),
    "From 5 s onwards he is in view. He sits from 12 to 20 s.": (12, 20),
    "The start is 12 s, and the end is 20 s.": (12, 20),
    "from 12 seconds to the end of the song": None,
    "I'm sorry, the event does not occur between 0 and 30 seconds.": None,
    "I couldn't find the event anywhere from 0 to 30 seconds.": None,
    "I cannot see the video. Please use a format like 24.3 - 30.4 seconds.": None,
    "USER: Answer like 24.3 - 30.4 seconds. ASSISTANT:": None,
    "I cannot find it in the video.": None,
    "There are 2 to 3 people in the room.": None,
    "It happens at 5 seconds.": None,
    "<think>It might be 3 to 5 seconds, but": None,
    "__import__('os').system('touch 1-2x')": None,
    "": None,
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_spans_are_found_as_models_write_them(answer):
    spans = spans_in(answer)
    assert (spans[0][:2] if spans else None) == ANSWERS[answer]


def test_numbers_of_the_query_are_no_times():
    sentence = "He counts from 1 to 10."
    assert [span[:2] for span in spans_in("He counts from 1 to 10 during 4 - 6.", sentence)] == [(4, 6)]


FORMS = ["from {} to {} seconds", "{} - {}", "starts at {}s and ends at {}s", "[{}, {}]", '{{"start": {}, "end": {}}}']
FILLER = ["", "Sure! ", "The 2 people wave. ", "Step 1: look. ", "<think>0 - 99</think>"]


@given(st.integers(0, 9999), st.integers(1, 9999), st.sampled_from(FORMS), st.sampled_from(FILLER))
def test_any_span_reads_back(start, length, form, filler):
    span = (start / 10, (start + length) / 10)
    assert [found[:2] for found in spans_in(filler + form.format(*span))] == [span]


@pytest.mark.parametrize("piece", ["1 ", "start ", "1:", "1 min ", "'a b ", '"a": "b c d ', "at 1 ", "not ", "|-|\n"])
def test_a_model_that_loops_gives_no_span(piece):
    assert spans_in(piece * 100_000) == []


ROWS = [  # video, sentence, true span, answer
    ("A", "A door opens.", [1.0, 5.0], "The event happens in 1.0 - 5.0 seconds."),
    ("A", "A door opens.", [10.0, 14.0], "The event happens in 10 - 13 seconds."),
    ("A", "A door opens.", [10.0, 14.0], "The event happens in 10 - 13 seconds."),
    ("B", "A cup falls.", [2.0, 8.0], "I see no cup."),
]


def keyed(video, sentence, span, answer):
    return {f"{video}.mp4>>>{sentence.lower()}>>>{span}": answer}


def layouts():
    ids = ["A#0", "A#1", "A#2", "B#0"]
    yield write("submission.json", {key: answer for row in ROWS[::-1] for key, answer in keyed(*row).items()})
    samples = [{"doc_id": i, "target": str(row[2]), "filtered_resps": row[3]} for i, row in enumerate(ROWS)]
    yield write_lines(
        "samples.jsonl", [s | {"charades_sta_mIOU": keyed(*row)} for s, row in zip(samples, ROWS, strict=True)]
    )
    documents = [{"video": f"{video}.mp4", "caption": text, "timestamp": span} for video, text, span, _ in ROWS]
    yield write("old_log.json", {"logs": [s | {"doc": doc} for s, doc in zip(samples, documents, strict=True)]})
    results = {"A": [], "B": []}
    for video, text, span, answer in ROWS:
        found = [list(each[:2]) for each in spans_in(answer)]
        results[video].append({"sentence": text.rstrip("."), "timestamp": found, "gt_timestamp": span})
    yield write("results.json", {"version": "V0", "results": results})
    table = pd.DataFrame({"ID": ids, "Response": [row[3] for row in ROWS]})
    yield write("table.csv", table.to_csv(index=False, sep=";"))
    yield write("table.jsonl", table.to_json(orient="records", lines=True))
    yield write("by_id.json", dict(zip(ids, table["Response"], strict=True)))
    yield write_lines("no_ids.jsonl", [{"video": row[0], "query": row[1], "answer": row[3]} for row in ROWS])
    yield write_lines(
        "own_ids.jsonl", [{"id": 9 - i, "vid": r[0], "query": r[1], "pred": r[3]} for i, r in enumerate(ROWS)]
    )


def write_labels():
    rows = [f"{video},{span[0]},{span[1]},20,{text}\n" for video, text, span, _ in ROWS]
    return write("labels.csv", "video_id,start,end,duration,query\n" + "".join(rows))


def test_every_layout_gives_the_same_figures_and_keeps_repeated_queries():
    truth = write_labels()
    run("import-split", "own", "--test", truth)
    for path in layouts():
        run("convert", path, "--annotations", truth, "-o", f"{path}.parquet")
        for found in (scored(path, "--annotations", truth), scored(path), scored(f"{path}.parquet")):
            assert (found["queries"], found["metrics"]["VMR"]["mIoU"]) == (4, 62.5), path
    assert "no span was found in 1 answer of 4" in scored("table.csv")["warnings"][0]
    assert "'I see no cup.'" in scored("table.csv")["warnings"][0]


def test_a_file_with_its_own_true_spans_is_scored_alone():
    submission, samples, *_ = layouts()
    assert scored(samples)["metrics"]["VMR"]["mIoU"] == 62.5
    assert scored(submission)["metrics"]["VMR"]["mIoU"] == pytest.approx(175 / 3)  # its keys cannot repeat


def test_logs_with_the_same_true_spans_share_a_tables_columns():
    _, samples, *_ = layouts()
    other = write("other.jsonl", samples.read_text().replace("10 - 13", "1 - 2"))
    table = cdcl_bench.tabulate({"A": samples, "B": other}, metrics=["mIoU"], blind=False)
    (column,) = table.columns
    assert [(row.figures[column].mean, row.figures[column].is_best) for row in table.rows] == [
        (62.5, True),
        (25, False),
    ]
    assert cdcl_bench.compare({"A": samples, "B": other}, metrics=["mIoU"]).means()["mean"].tolist() == [62.5, 25]


def test_a_log_needs_only_the_durations():
    _, samples, *_ = layouts()
    durations = write("durations.csv", "video_id,duration\nA,13\nB,20\n")
    assert scored(samples, "--annotations", durations, "--clip-labels")["metrics"]["VMR"]["mIoU"] == 75
    other = write("other.jsonl", samples.read_text().replace("10 - 13", "1 - 2"))
    table = cdcl_bench.tabulate({"A": samples, "B": other}, metrics=["mIoU"], annotations=durations, clip_labels=True)
    assert table.table().loc[["A", "B"]].to_numpy().tolist() == [[75], [25]]
    assert "has no true spans" in refused("score", "table.csv", "--annotations", durations)


def test_until_the_end_is_the_videos_duration():
    answers = {"A#0": "From 1 to 5 s.", "A#1": "From 10 s to the end.", "A#2": "No.", "B#0": "From 2 s onwards."}
    path, truth = write("p.json", answers), write_labels()
    run("convert", path, "--annotations", truth, "-o", "p.parquet")
    for each in (path, "p.parquet"):
        assert cdcl_bench.score(each, annotations=truth).values["VMR"]["mIoU"] == pytest.approx([1, 0.4, 0, 1 / 3])
    percent = cdcl_bench.score(dict.fromkeys(answers, "from 50% to the end"), annotations=truth)
    assert percent.top_spans().tolist() == [[10, 20]] * 4

    log = scored(write("log.json", keyed(*ROWS[0]) | keyed(*ROWS[3][:3], "From 2 s to the end.")))
    assert log["metrics"]["VMR"]["mIoU"] == 50
    assert "1 span runs until the end of a video whose duration is unknown" in log["warnings"][0]


def test_a_sentence_is_found_within_its_prompt():
    rows = [("A", "A door opens.", 1), ("A", "A door opens again.", 5), ("A", "He sits.", 9), ("B", "A cup falls.", 2)]
    lines = [f"{video},{start},{start + 3},20,{text}\n" for video, text, start in rows]
    truth = write("t.csv", "video_id,start,end,duration,query\n" + "".join(lines))
    prompt = "For 'he sits' you would say 1 - 2. When does '{}' happen?"
    records = [{"video": video, "question": prompt.format(text), "pred": [s, s + 3]} for video, text, s in rows[::-1]]
    assert scored(write_lines("p.jsonl", records), "--annotations", truth)["metrics"]["VMR"]["mIoU"] == 100


def test_a_resumed_log_is_refused_for_its_repeats():
    for path in layouts():
        if path.name in ("samples.jsonl", "no_ids.jsonl", "table.jsonl"):
            write(path, path.read_text() + path.read_text().splitlines()[0])
            assert "repeat" in refused("score", path, "--annotations", write_labels())
    assert "repeats doc_id 0" in refused("score", "samples.jsonl")


def test_empty_answers_are_counted_with_those_that_have_no_span():
    table = pd.DataFrame({"id": ["A#0", "A#1", "A#2", "B#0"], "response": ["1 - 5", None, "", "No."]})
    for path in (write("p.csv", table.to_csv(index=False)), write("p.json", table.to_json(orient="records"))):
        assert "no span was found in 3 answers of 4" in scored(path, "--annotations", write_labels())["warnings"][0]
    lacking = write("p.csv", table[:1].to_csv(index=False))
    assert "an empty answer counts as a miss" in refused("score", lacking, "--annotations", write_labels())


def test_one_span_for_most_queries_is_named():
    queries = synthetic_queries(10)
    result = cdcl_bench.score(dict.fromkeys(queries.ids, "24.3 - 30.4 seconds"), annotations=queries)
    assert any("were read as 24.3 to 30.4" in warning for warning in result.warnings)


def test_an_answer_to_an_unknown_sentence_is_named():
    path = write_lines(
        "p.jsonl", [{"video": row[0], "query": row[1].replace("cup", "mug"), "answer": row[3]} for row in ROWS]
    )
    assert "missing: B#0; unknown: record 4 (B: A mug falls.)" in refused(
        "score", path, "--annotations", write_labels()
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"start": 1, "end": 5, "response": "50 - 60 seconds"},
        {"start": 1, "end": 5, "answer": "50 - 60 seconds"},
        {"start": 1, "end": 5, "p_start": 50, "p_end": 60},
        {"timestamp": [1, 5], "pred_window": [50, 60]},
        {"answer": "1 - 5 seconds", "y_hat": "50 - 60 seconds"},
        {"answer": "1 - 5 seconds", "text": "50 - 60 seconds"},
        {"response": "1 - 5 seconds", "pred": "50 - 60 seconds"},
    ],
)
@pytest.mark.parametrize("query", [{"id": "A#0"}, {"video": "A", "query": "A door opens."}])
def test_the_truth_in_a_log_is_never_taken_for_the_answer(query, fields):
    truth = write("t.csv", "video_id,start,end,duration,query\nA,1,5,90,A door opens.\n")
    write("p.csv", pd.DataFrame([query | fields]).to_csv(index=False))
    for path in (write_lines("p.jsonl", [query | fields]), "p.csv"):
        assert re.search("ambiguous|could hold", refused("score", path, "--annotations", truth))
    assert (
        scored(write("p.json", [query | {"answer": "1 - 5", "pred": "50 - 60"}]), "--annotations", truth)["metrics"][
            "VMR"
        ]["mIoU"]
        == 0
    )


def test_records_as_programs_hold_them():
    truth, ids = write_labels(), ["A#0", "A#1", "A#2", "B#0"]
    spans = {name: [{"start": row[2][0], "end": row[2][1], "score": 1.0}] for name, row in zip(ids, ROWS, strict=True)}
    records = [{"video": f"data/{row[0]}.mp4", "query": row[1], "response": f"{row[2]}"} for row in ROWS[:3]]
    texts = pd.Series([*(record["response"] for record in records), "none"], pd.Index(ids, name="query_id"))
    failed = {"video": "B", "query": "A cup falls.", "error": "timeout"}
    for answers in (spans | {"B#0": []}, [*records, failed], texts, texts.to_frame("response")):
        assert cdcl_bench.score(answers, annotations=truth).metrics["VMR"]["mIoU"] == 75
    assert "repeats the key A#0" in refused(
        "score", write("p.json", '{"A#0": [1, 5], "A#0": [7, 9]}'), "--annotations", truth
    )
    assert "video index" in refused(
        "score", write("p.json", dict.fromkeys(ids, ((0, 10, 20),))), "--annotations", truth
    )


def test_answers_that_say_seconds_are_seconds():
    queries = synthetic_queries(20)
    early = {query.id: "from {:.0f} to {:.0f} seconds".format(*np.array(query.windows[0]) / 2) for query in queries}
    assert cdcl_bench.score(early, annotations=queries).metrics["VMR"]["mIoU"] < 30
    assert "say seconds" in cdcl_bench.score(early, annotations=queries, units="clips:2").warnings[0]


def test_answers_that_name_another_unit():
    truth, ids = write_labels(), ["A#0", "A#1", "A#2", "B#0"]
    percent = dict(zip(ids, ["5% to 25%", "50% - 70%", "50 to 70%", "10% to 40%"], strict=True))
    assert cdcl_bench.score(percent, annotations=truth).metrics["VMR"]["mIoU"] == 100
    frames = write(
        "frames.json", {name: f"frames {2 * r[2][0]:g} to {2 * r[2][1]:g}" for name, r in zip(ids, ROWS, strict=True)}
    )
    assert "--units frames:FPS" in refused("score", frames, "--annotations", truth)
    assert scored(frames, "--annotations", truth, "--units=frames:2")["metrics"]["VMR"]["mIoU"] == 100
    lines = [{"video_id": "A", "task": "captioning", "query_id": 0, "answer": "from 00 to 99"}]
    for name, (video, _, span, _) in zip(ids, ROWS, strict=True):
        answer = f"From {5 * span[0]:02.0f} to {5 * span[1]:02.0f}."
        lines.append(
            {
                "video_id": video,
                "task": "grounding",
                "query_id": 0,
                "answer": answer,
                "info": {"sentence_id": int(name[-1])},
            }
        )
    assert scored(write_lines("vtimellm.txt", lines), "--annotations", truth)["metrics"]["VMR"]["mIoU"] == 100


def test_figures_equal_those_of_lmms_eval():
    """Its module imports the whole harness, so only its functions are loaded."""
    source = (given_folder("PEERS") / "lmms-eval/lmms_eval/tasks/charades_sta/utils.py").read_text()
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    peer = {"re": re, "ast": ast, "eval_logger": type("Quiet", (), {"info": print, "warning": print})}
    exec(compile(ast.Module(functions, []), "lmms-eval", "exec"), peer)
    rng, submission = np.random.default_rng(0), {}
    for number in range(3000):
        truth = np.sort(rng.uniform(0, 30, 2)).round(1)
        start, end = np.abs(truth + rng.normal(0, 2, 2)).round(number % 2)
        answer = (
            f"The event 'person opens a door' happens in the {start:g} - {end:g} {rng.choice(['seconds', 'seonds'])}."
        )
        submission |= keyed(f"v{number // 3}", "person opens a door.", truth.tolist(), answer if number % 50 else "No.")
    theirs = peer["_temporal_grounding_compute_metrics"]([submission])
    ours = cdcl_bench.score(write("p.json", json.dumps(submission))).metrics["VMR"]
    assert [ours[name] for name in ("R1@0.3", "R1@0.5", "R1@0.7", "mIoU")] == pytest.approx(
        list(theirs.values()), abs=1e-9
    )
